//! The chart, as the real Helm reads it.

use std::process::Command;

use super::ROOT;
use crate::support::site::Ran;

fn helm(arguments: &[&str]) -> Ran {
    Ran::of(Command::new("helm").args(arguments).arg("packaging/helm/tidewaiter-worker").current_dir(ROOT))
}

#[test]
fn the_chart_scales_on_age_or_on_depth() {
    helm(&["lint", "--strict"]).exits(0);
    let rendered = |setting| helm(&["template", "--set", setting, "fleet"]);
    let by_age = rendered("registryLogins=logins").exits(0).stdout;
    assert!(by_age.contains("tidewaiter_scan_jobs_oldest_age_seconds") && !by_age.contains("\n  replicas:"));
    assert!(rendered("autoscaling.metric=queued").exits(0).stdout.contains("tidewaiter_scan_jobs_queued"));
    let fixed = rendered("autoscaling.enabled=false").exits(0).stdout;
    assert!(fixed.contains("\n  replicas: 2") && !fixed.contains("HorizontalPodAutoscaler"));
    assert!(rendered("autoscaling.metric=load").exits(1).stderr.contains("must be age or queued"));
}
