import { Label } from "@patternfly/react-core";
import { SearchIcon } from "@patternfly/react-icons";

import { at, useApi, workloadPlace, type WorkloadDetail } from "../api";
import { age, count, printable, RESOURCE_NAMES, RESOURCES } from "../format";
import { Heatmap } from "../heatmap/Heatmap";
import { Legend } from "../heatmap/Legend";
import { Keys } from "../Keys";
import { Link } from "../route";
import { Empty, Pending } from "../States";
import { Trail } from "../Trail";
import { Advice } from "./Advice";
import { Snippet } from "./Snippet";
import "./workload.css";

export function WorkloadPage({ path }: { path: string[] }) {
  const { data, error, mutate } = useApi("/api/workload", { at: path });
  if (error?.status === 404) {
    return (
      <>
        <Trail path={path.slice(0, -1)} />
        <Empty title="No such workload" icon={SearchIcon}>
          Its runs may have aged out, or its rule may have changed.
        </Empty>
      </>
    );
  }
  if (!data) return <Pending error={error} retry={mutate} />;
  return (
    <>
      <Heading workload={data} />
      <div className="workload">
        <div className="column">
          {RESOURCES.map((resource) => (
            <section key={resource} className="panel" aria-label={RESOURCE_NAMES[resource]}>
              <header>
                <h2>{RESOURCE_NAMES[resource]}</h2>
                <Legend resource={resource} />
              </header>
              <Heatmap
                resource={resource}
                heat={data[resource]}
                runs={data.runs}
                recommended={data.recommendation[resource].request}
              />
            </section>
          ))}
        </div>
        <div className="column beside">
          {RESOURCES.map((resource) => (
            <Advice
              key={resource}
              resource={resource}
              figures={data.recommendation[resource]}
              reasons={data[resource].reasons}
            />
          ))}
          {data.snippet && <Snippet snippet={data.snippet} />}
        </div>
      </div>
    </>
  );
}

function Heading({ workload: { path, containers, recommendation } }: { workload: WorkloadDetail }) {
  const pods = path.slice(0, -1);
  return (
    <header className="workload-heading">
      <title>{`${path.map((step) => printable(step.value)).join(" / ")} · pod-scaler`}</title>
      <Trail path={at(pods)} />
      <h1>
        <Keys path={path} />
      </h1>
      <div className="facts">
        <nav aria-label="Containers">
          <span className="subtle">Container</span>
          {containers.map((step) => (
            <Link
              key={step.value}
              to={workloadPlace([...pods, step])}
              aria-current={step.value === path.at(-1)?.value && "page"}
            >
              {step.value}
            </Link>
          ))}
        </nav>
        <span className="subtle">
          {count(recommendation.runs, "run")}, the last {age(recommendation.last_run_ms)} ago
        </span>
        {recommendation.oom_kills > 0 && (
          <Label color="red">{count(recommendation.oom_kills, "OOM kill")}</Label>
        )}
      </div>
    </header>
  );
}
