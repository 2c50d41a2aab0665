use serde_json::json;

use super::{AS_NDJSON, BUDGET, scan, site_with, workspaces};
use crate::support::fakes::github_token;
use crate::support::site::Site;

#[test]
fn a_tool_that_fails_never_gives_a_clean_verdict() {
    let small = format!("{AS_NDJSON}[worker.sandbox]\nmax_extracted_mb = 1\nmemory_limit_mb = 64");
    let failed = r#"echo '{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}'"#;
    for (script, settings, reason) in [
        ("kill -SEGV $$", "", "SIGSEGV"),
        ("echo 'no licence' >&2; exit 7", "", "exited with 7: no licence"),
        ("", "", "printed nothing"),
        ("echo Scanning...", "", "not SARIF"),
        ("echo '{}'", "", "not SARIF"),
        (r#"echo '{"runs": [{"results": ['"#, "", "cut off"),
        (r#"echo '{"runs": [{}]}'"#, "", "no list of results"),
        (failed, "", "it says that it failed"),
        ("echo '{}'", "fields = { findings = '/all', rule = '/rule' }", "no findings at `/all`"),
        (r#"echo '{"other": 1}'"#, AS_NDJSON, "no rule at `/rule`"),
        ("exit 1", &format!("exit_codes = [1]\n{AS_NDJSON}"), "exited with 1 and found nothing"),
        ("yes", AS_NDJSON, "printed more than 128 MiB"),
        ("yes | head -c 2000000 > $TMPDIR/file", &small, "wrote more than 1 MiB"),
        ("dd if=/dev/urandom of=/dev/null bs=100M count=1", &small, "memory exhausted"),
        ("for _ in 1 2; do dd if=/dev/urandom bs=40M count=1 | sleep 30 & done; wait", &small, "took more than 64 MiB"),
    ] {
        let site = site_with(script, settings);
        let report = scan(&site, "note.txt").exits(3).report();
        assert_eq!(report["verdict"]["reasons"], json!(["SCANNER_ERROR"]), "{script}");
        assert!(report["gaps"][0]["reason"].as_str().unwrap().contains(reason), "{script}: {}", report["gaps"]);
        assert_eq!(workspaces(&site), 0);
    }
}

#[test]
fn what_was_found_before_a_crash_counts_and_is_not_reused() {
    let site = site_with("say early note.txt; cat $tree/note.txt >&2; exit 2", AS_NDJSON);
    let token = github_token(1);
    site.write("note.txt", format!("cannot parse {token}"));
    for _ in 0..2 {
        let ran = scan(&site, "note.txt").exits(1);
        assert_eq!(ran.report()["verdict"]["reasons"], json!(["MALWARE_SIGNAL", "SCANNER_ERROR"]));
        assert_eq!(ran.report()["invocations"][0]["source"], "ran");
        assert!(ran.stdout.contains("cannot parse") && !ran.stdout.contains(&token) && !site.has_stored(&token));
    }
}

#[test]
fn a_missing_program_is_named_by_scan_and_doctor() {
    let site = site_with("", "");
    std::fs::remove_file(site.path("tools/checker")).unwrap();
    assert!(scan(&site, "note.txt").exits(3).stdout.contains("tool: there is no program"));
    assert!(site.run(&["doctor"]).exits(1).stdout.contains("FAILED  scanner tool"));
}

#[test]
fn a_wrong_table_is_refused_with_its_cause() {
    let site = Site::new();
    for (table, cause) in [
        ("[scanners.x]", "needs a `command`"),
        ("[scanners.x]\ncommand = 'yr scan'", "under `args`"),
        ("[scanners.secrets]\ncommand = 'x'", "a built-in scanner has that name"),
        ("[scanners.x]\ncommand = 'x'\narg = []", "did you mean `args`"),
        ("[scanners.x]\ncommand = 'x'\nformat = 'json'", "need each other"),
        ("[scanners.x]\ncommand = 'x'\nfields = { rule = 'id' }", "no JSON pointer"),
        ("[scanners.x]\ncommand = 'x'\ninput = 'sbom'", "are for Trivy"),
    ] {
        site.configure(table);
        let complaint = site.run(&["explain-config"]).exits(2).stderr;
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[test]
fn a_sandbox_costs_more_only_where_a_tool_is_configured() {
    let (site, small) = (site_with("", AS_NDJSON), BUDGET.replace("8192", "1024"));
    site.configure(&small);
    site.scan(&["--scanners", "secrets", "note.txt"]).exits(0);
    site.configure(&format!("{small}[scanners.tool]\ncommand = 'tools/checker'"));
    let complaint = scan(&site, "note.txt").exits(2).stderr;
    assert!(complaint.contains("3072 MiB per run") && complaint.contains("memory_limit_mb"), "{complaint}");
}
