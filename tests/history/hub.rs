use super::{built_on, day, finding_at, history, leak, plain};
use crate::support::hub::Hub;
use crate::support::images::Image;
use crate::support::site::{Site, column};

/// `shop/app`, with one layer of its own in each version and a leak in the first.
fn hub_with(versions: u64) -> (Hub, Site, String) {
    let (hub, site) = (Hub::start(), Site::new());
    for number in 1..=versions {
        let own = if number == 1 { leak(1) } else { plain(&number.to_string()) };
        hub.put(&format!("shop/app:v{number}"), &built_on(number, &[plain("base"), own]), day(number));
    }
    site.configure(&hub.configuration());
    let repository = format!("{}/shop/app", hub.host);
    (hub, site, repository)
}

#[test]
fn no_manifest_is_pulled_twice_and_no_layer_is_downloaded_twice() {
    let (hub, site, repository) = hub_with(4);
    hub.put("shop/app:latest", &built_on(4, &[plain("base"), plain("4")]), day(4));
    hub.state().pull_limit = Some(100);
    for options in [&["--depth", "2"][..], &[], &[]] {
        history(&site, &[&[repository.as_str()], options].concat()).exits(1);
        assert_eq!(hub.state().pulls, 4);
    }
    // Five layers and four configs.
    assert_eq!(hub.requests_for("/blobs/"), 9);
}

#[test]
fn depth_spends_few_pulls_on_a_long_list_from_an_api_that_refuses_at_times() {
    let (hub, site, repository) = hub_with(130);
    (hub.state().pull_limit, hub.state().refuses_every) = (Some(100), Some(2));
    let timeline = history(&site, &[&repository, "--depth", "3"]).exits(1).json();
    let tags = column(&timeline["versions"], "/tag");
    assert_eq!((tags.len(), tags[0].as_str(), tags[2].as_str(), hub.state().pulls), (3, "v1", "v130", 9));
}

#[test]
fn where_the_api_stops_the_registry_lists_the_rest_unless_there_is_a_login() {
    let (hub, site, repository) = hub_with(101);
    hub.state().anonymous_depth = Some(100);
    for has_login in [false, true] {
        if has_login {
            hub.log_in(&site);
        }
        let timeline = history(&site, &[&repository, "--tags", "v1"]).exits(1).json();
        assert_eq!((&timeline["tags_left_out"], hub.requests_for("/tags/list")), (&100.into(), 1));
    }
}

#[test]
fn a_used_up_pull_limit_is_announced_and_waited_out() {
    let (hub, site, repository) = hub_with(5);
    (hub.state().pull_limit, hub.state().window) = (Some(3), 3);
    let ran = std::thread::scope(|scope| {
        let running = scope.spawn(|| history(&site, &[&repository]));
        // A window ends when the program has stopped at the limit, and has asked whether that still holds.
        while !running.is_finished() && hub.requests_for("/manifests/") < 14 {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert_eq!(std::mem::take(&mut hub.state().pulls), 3);
        running.join().unwrap().exits(1)
    });
    assert!(ran.stderr.contains("up to 5 pulls and 3 are left") && ran.stderr.contains("used up"), "{}", ran.stderr);
    assert_eq!(column(&ran.json()["versions"], "/complete"), ["true"; 5]);
    assert_eq!(hub.state().refused_pulls, 0);
}

#[test]
fn a_command_does_not_wait_hours_for_a_pull() {
    let (hub, site, repository) = hub_with(2);
    (hub.state().pull_limit, hub.state().window) = (Some(1), 21_600);
    site.scan(&[&format!("{repository}:v2")]).exits(0);
    let gaps = column(&site.scan(&[&format!("{repository}:v1")]).exits(3).report()["gaps"], "/reason");
    assert!(gaps[0].contains("used up") && gaps[0].contains("scan again after"), "{gaps:?}");
}

#[test]
fn tags_for_other_platforms_are_left_out_for_no_pull() {
    let (hub, site, repository) = hub_with(1);
    let (windows, arm) = (built_on(2, &[leak(2)]), built_on(2, &[leak(3)]));
    hub.put("shop/app:other", &Image::index(&[("windows/amd64", &windows), ("linux/s390x", &arm)]), day(2));
    let timeline = history(&site, &[&repository]).exits(1).json();
    assert_eq!((&timeline["tags_left_out"], hub.state().pulls), (&1.into(), 1));
    finding_at(&history(&site, &[&repository, "--platform", "linux/s390x", "--depth", "1"]).exits(1).json(), "leak-3");
}

#[test]
fn an_outage_is_no_wrong_target() {
    let (hub, site, repository) = hub_with(1);
    site.configure(&format!("worker.max_attempts = 1\n{}", hub.configuration()));
    hub.state().refuses_every = Some(1);
    assert!(history(&site, &[&repository]).exits(3).stderr.contains("429"));
}
