import { Fragment } from "react";

import type { Step } from "./api";
import { printable } from "./format";

/** A workload's name: the values of its keys, or its rule if it has none. */
export function Keys({ path }: { path: Step[] }) {
  const keys = path.length > 2 ? path.slice(1, -1) : path.slice(0, 1);
  return keys.map(({ name, value }, index) => (
    <Fragment key={name}>
      {index > 0 && <span className="slash"> / </span>}
      <bdi title={name}>{printable(value)}</bdi>
    </Fragment>
  ));
}
