import { Pagination } from "@patternfly/react-core";
import { SearchIcon } from "@patternfly/react-icons";

import { useApi, type Listing } from "../api";
import { go, Link } from "../route";
import { Empty, Pending } from "../States";
import { Trail } from "../Trail";
import { useFocusOnChange } from "../useFocusOnChange";
import { Browse } from "./Browse";
import { Search } from "./Search";
import { PAGE_SIZES, useSelection, type Selection } from "./selection";
import { WorkloadTable } from "./WorkloadTable";

export function Workloads() {
  const selection = useSelection();
  const { data, error, isLoading, mutate } = useApi("/api/workloads", selection, {
    keepPreviousData: true,
  });
  const panel = useFocusOnChange(JSON.stringify(selection.at));
  return (
    <section ref={panel} tabIndex={-1} className="panel workloads" aria-busy={isLoading}>
      <div className="tools">
        <Search selection={selection} />
        {selection.at.length > 0 && (
          <Trail path={selection.at} keep={{ ...selection, at: [], page: "" }} />
        )}
        {data && !error && <Pages listing={data} selection={selection} />}
      </div>
      {!data || error ? (
        <Pending error={error} retry={mutate} />
      ) : data.matches === 0 ? (
        <Empty title="No workload matches" icon={SearchIcon}>
          Each word must be part of a rule, a key or a container. <Link to={{}}>Show all</Link>
        </Empty>
      ) : (
        <div className="results">
          <Browse listing={data} selection={selection} />
          <WorkloadTable rows={data.rows} selection={selection} />
        </div>
      )}
    </section>
  );
}

function Pages({ listing, selection }: { listing: Listing; selection: Selection }) {
  return (
    <Pagination
      isCompact
      // Without this, a narrow window gets a count and no buttons.
      className="pf-m-display-full"
      itemCount={listing.matches}
      page={listing.page}
      perPage={Number(selection.size ?? PAGE_SIZES[0])}
      perPageOptions={PAGE_SIZES.map((size) => ({ title: String(size), value: size }))}
      onSetPage={(_, page) => go({ ...selection, page: String(page) })}
      onPerPageSelect={(_, size) => go({ ...selection, size: String(size), page: "" })}
    />
  );
}
