use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::{AS_NDJSON, BUDGET, configure, install, install_as, scan, site_with, sorted, wait_until, workspaces};
use crate::support::mock::Mock;
use crate::support::site::{Ran, Site};

#[test]
fn a_tool_sees_the_tree_and_its_own_files_and_nothing_else() {
    let (site, service) = (site_with("", &format!("rules = ['rules.txt']\n{AS_NDJSON}")), Mock::start(|_| ""));
    let [rules, private, data] = [site.write("rules.txt", "x"), site.write("home/private", "x"), site.data_dir()];
    let (rules, private, data) = (rules.display(), private.display(), data.display());
    let script = format!(
        r#"try() {{ (eval "$2") >/dev/null 2>&1 && say "$1" ""; }}
        try reads-the-tree 'cat $tree/note.txt'
        try reads-its-rules 'cat {rules}'
        try writes-at-home 'echo x > $HOME/new && echo x > $TMPDIR/other'
        try changes-the-tree 'echo x > $tree/note.txt'
        try changes-its-rules 'echo x > {rules} || chmod 666 {rules}'
        try reads-a-home 'cat {private}'
        try reads-the-data 'cat {data}/identity.key || ls {data} || ls $tree/..'
        try inherits '[[ -n $CANARY ]]'
        try connects 'echo > /dev/tcp/127.0.0.1/{}'
        try leaves-its-group 'setsid --wait true'
        try controls-a-file 'perl -e "fcntl(STDERR, 3, 0) or exit 1"'
        try has-a-file-signal 'perl -e "fcntl(STDERR, 8, 0) or exit 1"'
        try raises-its-limit 'ulimit -d unlimited'
        exit 0"#,
        service.address.port()
    );
    install(&site, "checker", &script);
    let mut command = site.command(&["scan", "--format", "json", "--scanners", "tool", "note.txt"]);
    let report = Ran::of(command.env("CANARY", "1")).exits(1).report();
    assert_eq!(
        sorted(&report["findings"], "/rule"),
        ["controls-a-file", "reads-its-rules", "reads-the-tree", "writes-at-home"]
    );
    assert_eq!(workspaces(&site), 0);
}

#[test]
fn a_python_environment_in_a_private_home_is_all_that_its_tool_sees_of_that_home() {
    let site = Site::new();
    let (environment, private) = (site.path("home/venv"), site.write("home/private", "x"));
    Ran::of(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&environment)).exits(0);
    fs::set_permissions(site.path("home"), fs::Permissions::from_mode(0o700)).unwrap();
    let script = format!(
        "#!{}/bin/python\nimport json\ntry: open({private:?})\nexcept PermissionError: print(json.dumps({{'rule': 'shut'}}))",
        environment.display()
    );
    install_as(&site, "home/venv/bin/checker", &script);
    site.configure(&format!("{BUDGET}[scanners.tool]\ncommand = 'home/venv/bin/checker'\n{AS_NDJSON}"));
    assert_eq!(sorted(&scan(&site, "home/private").exits(1).report()["findings"], "/rule"), ["shut"]);
}

#[test]
fn a_tool_is_not_given_a_folder_that_holds_the_data_directory() {
    let site = site_with("", &format!("reads = ['.']\n{AS_NDJSON}"));
    assert!(scan(&site, "note.txt").exits(3).stdout.contains("holds the data directory"));
}

/// It starts a process that it never waits for. Both are known by the site's path.
fn site_with_a_hanging_tool() -> Site {
    site_with(r#"(exec -a "$0-helper" sleep 100 &) ; exec -a "$0-main" sleep 100"#, AS_NDJSON)
}

fn living(site: &Site) -> usize {
    let name = format!("{}-", site.path("tools/checker").display());
    let lines = fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    lines.filter(|line| line.starts_with(name.as_bytes())).count()
}

#[test]
fn at_the_timeout_all_its_processes_die() {
    let site = site_with_a_hanging_tool();
    configure(&site, &format!("{AS_NDJSON}[worker]\njob_timeout_secs = 2"));
    assert!(scan(&site, "note.txt").exits(3).stdout.contains("tool: not finished after 2 s"));
    wait_until(|| living(&site) == 0);
    assert_eq!(workspaces(&site), 0);
}

#[test]
fn after_a_kill_its_processes_die_and_the_next_start_removes_its_files() {
    let site = site_with_a_hanging_tool();
    site.write("other.txt", "other");
    let mut scanning = site.command(&["scan", "--scanners", "tool", "note.txt"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| living(&site) == 2);
    let another_start = || site.scan(&["--scanners", "secrets", "other.txt"]).exits(0);
    another_start();
    assert_eq!(workspaces(&site), 1);
    scanning.kill().and_then(|()| scanning.wait()).unwrap();
    wait_until(|| living(&site) == 0);
    another_start();
    assert_eq!(workspaces(&site), 0);
}
