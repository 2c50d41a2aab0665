//! An experiment with Docker Hub's limits, and with a mirror.

use std::fs;

use tidewaiter::model::Moment;

use super::commands::{drain, follow, planned};
use super::report::{finish, leaky, report};
use crate::service::harness::{Service, run_json, wait_until};
use crate::support::hub::Hub;
use crate::support::images::Image;
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::Postgres;
use crate::support::registry::Registry;
use crate::support::site::{Site, column};

/// Its one query finds three repositories, a page each.
fn on_hub(hub: &Hub) -> Site {
    let (site, names) = (Site::new(), ["shop/a", "shop/b", "shop/c"]);
    for (name, seed) in names.iter().zip(0..) {
        hub.put(&format!("{name}:latest"), &Image::new(&[leaky(seed)]), Moment(1000));
    }
    hub.state().searches.insert("shop".to_owned(), names.map(str::to_owned).into());
    site.configure(&hub.configuration());
    site.write(
        "experiment.toml",
        format!("name = 'hub'\nregistry = '{}'\nqueries = ['shop']\npage_size = 1", hub.host),
    );
    site
}

#[test]
fn a_search_that_hub_cuts_short_says_so_and_goes_deeper_after_a_login() {
    let hub = Hub::start();
    let site = on_hub(&hub);
    hub.state().anonymous_depth = Some(2);
    let plan = || {
        follow(&site, &["experiment", "start"]).exits(0);
        run_json(&site, &["experiment", "plan"]).exits(0).json()
    };
    let anonymous = plan();
    assert_eq!(
        [column(&anonymous["queries"], "/search"), column(&anonymous["queries"], "/found")],
        [["cut_short"], ["2"]]
    );
    assert!(anonymous["notes"][0].as_str().unwrap().contains("login"), "{anonymous}");
    hub.log_in(&site);
    let deeper = plan();
    assert_eq!([column(&deeper["queries"], "/search"), column(&deeper["queries"], "/found")], [["complete"], ["3"]]);
}

#[test]
fn the_plan_says_how_long_the_pull_limit_takes_and_the_run_waits_for_it() {
    let hub = Hub::start();
    let site = on_hub(&hub);
    hub.state().pull_limit = Some(2);
    let service = Service::start(&site);
    let status = || run_json(&site, &["experiment", "status"]).exits(0).json();
    site.run(&["experiment", "start"]).exits(0);
    wait_until(|| status()["state"] == "planned");
    let plan = site.run(&["experiment", "plan"]).exits(0).stdout;
    assert!(
        plan.contains("It needs up to 60 pulls; the registry allows 2 in 6h and 2 are left, so it may take 174 hours"),
        "{plan}"
    );

    follow(&site, &["experiment", "plan"]).exits(0);
    wait_until(|| status()["waiting_for"].as_str().is_some_and(|cause| cause.contains("pull limit")));
    service.stop();
    assert_eq!(status()["queries"][0]["skipped"], 0);
    assert_eq!(hub.state().pulls, 2);
}

#[test]
fn the_mirror_answers_queries_about_it_and_brings_it_back() {
    let (registry, postgres) = (Registry::start(), Postgres::start());
    registry.push("shop/a:v1", &Image::new(&[leaky(1), leaky(2), leaky(1)]));
    registry.push("shop/b:v1", &Image::new(&[leaky(3)]));
    let site = planned(&registry, "queries = ['shop']\nrepositories_per_query = 1");
    site.configure(&format!("database_url = '{}'", postgres.url()));
    let before = finish(&site);
    assert_mirrored(&site, &postgres);
    assert_eq!(postgres.query("SELECT state FROM experiments"), ["completed"]);
    assert_eq!(postgres.query("SELECT repository FROM experiment_holds"), [format!("{}/shop/b", registry.host)]);
    let positions = "SELECT count(*), min(from_top) FROM experiment_images JOIN experiment_picks USING (image) \
                     JOIN experiment_positions USING (job) GROUP BY finding ORDER BY 1";
    assert_eq!(postgres.query(positions), ["1|2", "2|1"]);

    fs::remove_file(site.data_dir().join("tidewaiter.redb")).unwrap();
    site.run(&["restore"]).exits(0);
    assert_eq!(report(&site), before);
    follow(&site, &["experiment", "release"]).exits(0);
    drain(&site);
    assert_eq!(postgres.query("SELECT count(released_by) FROM experiment_holds"), ["1"]);
}
