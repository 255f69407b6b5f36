// A dashboard's JSON, in the types of Grafana's Foundation SDK. .ci/deploy compiles each dashboard against this.
import type * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import type * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import type * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import type * as stat from "@grafana/grafana-foundation-sdk/stat";
import type * as table from "@grafana/grafana-foundation-sdk/table";
import type * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

// JSON holds an enum's value, and may leave out what Grafana has a default for.
type Json<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]?: Json<T[Key]> } : T;

// The SDK leaves a panel's options, queries and custom fields untyped, since they depend on its kind.
type Panel<Kind, Options, Custom = never> = Json<Omit<dashboard.Panel, "type" | "options" | "targets" | "fieldConfig">> & {
  type: Kind;
  options: Json<Options>;
  targets: Json<prometheus.Dataquery>[];
  fieldConfig: {
    defaults: Json<Omit<dashboard.FieldConfig, "custom">> & { custom?: Json<Custom> };
    overrides: Json<dashboard.FieldConfigSource["overrides"]>;
  };
};

export type Dashboard = Json<Omit<dashboard.Dashboard, "panels">> & {
  panels: (
    | (Json<dashboard.RowPanel> & { type: "row" })
    | Panel<"bargauge", bargauge.Options>
    | Panel<"stat", stat.Options>
    | Panel<"table", table.Options, table.FieldConfig>
    | Panel<"timeseries", timeseries.Options, timeseries.FieldConfig>
  )[];
};
