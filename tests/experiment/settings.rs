//! The experiment's file.

use tidewaiter::experiment::{Settings, TEMPLATE};

use crate::support::site::Site;

const LEAST: &str = "name = 'a'\nregistry = 'images.test'\nqueries = ['web', 'db']\n";

fn parse(text: &str) -> Settings {
    Settings::parse(text, &["secrets".to_owned()]).unwrap()
}

#[test]
fn a_wrong_file_is_refused_with_its_cause_before_anything_is_stored() {
    let site = Site::new();
    for (text, cause) in [
        (format!("{LEAST}celing = 5"), "line 4: unknown key `celing`; did you mean `ceiling`?"),
        (format!("{LEAST}ceiling = 37"), "2 queries may select 38 images"),
        (format!("{LEAST}depth = 3"), "depth = 3, but it must be at least 4"),
        (format!("{LEAST}depth = 30"), "candidates = 20, but it must be at least 30"),
        (format!("{LEAST}page_size = 101"), "at most 100"),
        (format!("{LEAST}pages = 2000"), "at most 250000 can be put on hold"),
        (format!("{LEAST}platform = 'linux'"), "OS/ARCH"),
        (format!("{LEAST}scanners = ['secret']"), "did you mean `secrets`"),
        (LEAST.replace("'db'", "' WEB'"), "`web`, is listed twice"),
        (LEAST.replace("'db'", "' '"), "query 2 is empty"),
        (LEAST.replace("'web', 'db'", ""), "the number of queries"),
        (LEAST.replace("'a'", "'../a'"), "name must be"),
        (LEAST.replace("images.test", "me:hunter2@images.test"), "no credentials"),
        (LEAST.replace("images.test", "images.test/team"), "no path"),
        (String::new(), "missing field `name`"),
    ] {
        site.write("experiment.toml", text);
        let error = site.run(&["experiment", "start"]).exits(2).stderr;
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    assert!(site.run(&["experiment", "status"]).exits(2).stderr.contains("experiment init"));
    assert!(!site.data_dir().exists());
}

#[test]
fn how_a_file_is_spelled_does_not_change_its_hashes() {
    let retyped =
        "\u{feff}queries = [' Web ', 'DB',]\r\n\r\nregistry = 'https://Images.Test/'\r\nname = 'A'\r\nenabled = false";
    assert_eq!(parse(retyped).design.hashes(), parse(LEAST).design.hashes());
}

#[test]
fn the_template_states_the_real_defaults() {
    let uncommented =
        TEMPLATE.lines().map(|line| line.strip_prefix("# ").filter(|rest| rest.contains(" = ")).unwrap_or(line));
    let (stated, real) = (parse(&uncommented.collect::<Vec<_>>().join("\n")), parse(TEMPLATE));
    assert_eq!(format!("{stated:?}"), format!("{real:?}"));
}

#[test]
fn init_overwrites_nothing_and_what_it_writes_can_be_started() {
    let site = Site::new();
    site.run(&["experiment", "init", "--name", "mine"]).exits(0);
    site.run(&["experiment", "init"]).exits(2);
    let status = site.run(&["experiment", "start", "--data-dir=my data"]).exits(0).stdout;
    assert!(
        status.starts_with("mine on docker.io: collecting")
            && status.contains("Next: tidewaiter serve --drain --data-dir 'my data' "),
        "{status}"
    );
}

#[test]
fn each_size_is_taken_up_to_its_limit_and_no_further() {
    let known = ["secrets".to_owned()];
    let with_queries = |count: usize| {
        let queries: Vec<_> = (0..count).map(|number| format!("q{number}")).collect();
        format!("name = 'a'\nregistry = 'images.test'\nqueries = {queries:?}\npages = 1\nceiling = 100000")
    };
    let limits: [(&dyn Fn(usize) -> String, usize); 10] = [
        (&with_queries, 1000),
        (&|length| LEAST.replace("'a'", &format!("'{}'", "a".repeat(length))), 64),
        (&|length| LEAST.replace("web", &"w".repeat(length)), 200),
        (&|depth| format!("{LEAST}candidates = 200\ndepth = {depth}"), 100),
        (&|count| format!("{LEAST}candidates = {count}"), 1000),
        (&|count| format!("{LEAST}ceiling = {count}"), 100_000),
        (&|count| format!("{LEAST}pages = {count}"), 1250),
        (&|count| format!("{LEAST}repositories_per_query = {count}"), 591),
        (&|count| format!("{LEAST}scans_at_once = {count}"), 1000),
        (&|seconds| format!("{LEAST}backoff_secs = {seconds}"), 3600),
    ];
    for (file, most) in limits {
        assert!(Settings::parse(&file(most), &known).is_ok(), "{}", file(most));
        assert!(Settings::parse(&file(most + 1), &known).is_err(), "{}", file(most + 1));
    }
}
