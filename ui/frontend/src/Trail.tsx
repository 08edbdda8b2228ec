import { Breadcrumb, BreadcrumbItem } from "@patternfly/react-core";

import { printable } from "./format";
import { Link, type Place } from "./route";

/** The steps of a path, each a link to the workloads under it. `keep` goes into each link. */
export function Trail({ path, keep }: { path: string[]; keep?: Place }) {
  return (
    <Breadcrumb aria-label="Path" className="trail">
      <BreadcrumbItem>
        <Link to={{ ...keep }}>All workloads</Link>
      </BreadcrumbItem>
      {path.map((step, index) => {
        const [name, ...value] = step.split("=");
        return (
          <BreadcrumbItem key={index}>
            <Link to={{ ...keep, at: path.slice(0, index + 1) }}>
              <span className="subtle">{name}</span> <bdi>{printable(value.join("="))}</bdi>
            </Link>
          </BreadcrumbItem>
        );
      })}
    </Breadcrumb>
  );
}
