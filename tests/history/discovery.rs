//! What the experiment asks of discovery, without the experiment.

use std::sync::Arc;

use axum::Json;
use serde_json::json;
use tidewaiter::config::Config;
use tidewaiter::discover::{Discovery, Page, PageEnd, Resolved, Setback};
use tidewaiter::host::DataDir;
use tidewaiter::model::Repository;

use super::{built_on, day, plain};
use crate::support::hub::Hub;
use crate::support::mock::Mock;
use crate::support::registry::Registry;
use crate::support::site::Site;

struct Explorer {
    discovery: Discovery,
    runtime: tokio::runtime::Runtime,
    _site: Site,
}

impl Explorer {
    fn new(configuration: &str) -> Self {
        let (site, config) = (Site::new(), toml::from_str::<Config>(configuration).unwrap());
        let config = Arc::new(Config { data_dir: Some(site.data_dir()), ..config });
        let discovery = Discovery::new(config, &DataDir::at(site.data_dir()));
        Self { discovery, runtime: tokio::runtime::Runtime::new().unwrap(), _site: site }
    }

    fn search(&self, host: &str, query: &str, page: u32) -> Result<Page, Setback> {
        self.runtime.block_on(self.discovery.search(host, query, page, 2))
    }

    fn resolve(&self, host: &str, name: &str) -> Result<Resolved, Setback> {
        let mut resolution = self.discovery.resolve(Repository::on_host(host, name).unwrap(), None, 5);
        loop {
            if let Some(resolved) = self.runtime.block_on(resolution.advance(&self.discovery))? {
                return Ok(resolved);
            }
        }
    }
}

fn hits(page: &Page) -> Vec<String> {
    page.hits
        .iter()
        .map(|hit| format!("{} {}", hit.rank, hit.repository.to_string().split_once('/').unwrap().1))
        .collect()
}

#[test]
fn a_search_of_hub_ends_in_one_of_four_ways() {
    let hub = Hub::start();
    let explorer = Explorer::new(&hub.configuration());
    hub.state().searches.insert("a b&c".to_owned(), ["library/app", "Not A Name", "shop/app"].map(String::from).into());
    let search = |page| explorer.search(&hub.host, "a b&c", page);
    let (first, second) = (search(1).unwrap(), search(2).unwrap());
    assert_eq!((hits(&first), first.end), (vec!["1 library/app".to_owned()], PageEnd::More));
    assert_eq!((hits(&second), second.end), (vec!["3 shop/app".to_owned()], PageEnd::Last));
    hub.state().undercounts = 1;
    assert!(matches!(search(2), Err(Setback::TryAgain { .. })));
    hub.state().anonymous_depth = Some(2);
    assert!(matches!(search(2).unwrap().end, PageEnd::CutShort(reason) if reason.contains("docker login")));
}

#[test]
fn after_a_long_429_nothing_is_asked() {
    let hub = Hub::start();
    let explorer = Explorer::new(&hub.configuration());
    (hub.state().refuses_every, hub.state().pause) = (Some(1), 600);
    assert!(matches!(explorer.search(&hub.host, "a", 1), Err(Setback::TryAgain { after: Some(_), .. })));
    assert!(matches!(explorer.resolve(&hub.host, "shop/app"), Err(Setback::Cooldown { .. })));
    assert_eq!(hub.api.requests().len(), 1);
}

#[test]
fn a_resolution_that_meets_the_pull_limit_goes_on_later_with_what_it_paid_for() {
    let hub = Hub::start();
    for number in 1..=4 {
        hub.put(&format!("shop/app:v{number}"), &built_on(0, &[plain(&number.to_string())]), day(number));
    }
    let explorer = Explorer::new(&hub.configuration());
    (hub.state().pull_limit, hub.state().window) = (Some(2), 1);
    assert!(matches!(explorer.resolve(&hub.host, "shop/app"), Err(Setback::Cooldown { .. })));
    hub.state().pulls = 0;
    let resolved = explorer.resolve(&hub.host, "shop/app").unwrap();
    assert_eq!(resolved.candidates.iter().map(|it| it.time).max(), Some(day(4)));
    assert_eq!((resolved.candidates.len(), hub.state().pulls), (4, 2));
    assert!(matches!(explorer.resolve(&hub.host, "shop/none"), Err(Setback::Gone(_))));
}

#[test]
fn a_catalogue_is_searched_by_name_across_its_own_pages() {
    let (registry, explorer, image) = (Registry::start(), Explorer::new(""), built_on(1, &[plain("base")]));
    for name in
        (0..120).map(|number| format!("other/n{number}")).chain(["shop/a", "shop/b", "workshop/c"].map(String::from))
    {
        registry.stock(&format!("{name}:v1"), &image);
    }
    let search = |query, page| explorer.search(&registry.host, query, page).unwrap();
    assert_eq!((search("SHOP", 1).end, hits(&search("SHOP", 2))), (PageEnd::More, vec!["3 workshop/c".to_owned()]));
    assert_eq!((search("^shop/", 1).end, search("n1?", 1).total), (PageEnd::Last, Some(30)));
}

#[test]
fn links_lead_to_further_pages_but_never_to_another_host() {
    let registry = Mock::start(|request| match request.uri.query() {
        Some("last=a") => (None, Json(json!({"repositories": ["b"]}))),
        _ => (
            Some([("link", "<http://127.0.0.1:1/v2/_catalog?last=a>; rel=\"next\"")]),
            Json(json!({"repositories": ["a"]})),
        ),
    });
    assert_eq!(hits(&Explorer::new("").search(&registry.address.to_string(), "*", 1).unwrap()), ["1 a", "2 b"]);
}

#[test]
fn a_list_of_tags_that_does_not_end_is_cut_short() {
    let tags = json!({"tags": Vec::from_iter((0..100_000).map(|number| format!("v{number}")))}).to_string();
    let registry = Mock::start(move |_| ([("link", "</v2/shop/app/tags/list?last=a>; rel=\"next\"")], tags.clone()));
    let Explorer { discovery, runtime, .. } = &Explorer::new("");
    let mut listing = discovery.list(Repository::on_host(&registry.address.to_string(), "shop/app").unwrap());
    runtime.block_on(listing.advance(discovery)).unwrap();
    assert!(listing.is_done() && listing.cut_short.unwrap().contains("100000 tags"));
}
