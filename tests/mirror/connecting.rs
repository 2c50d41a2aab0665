//! Wrong addresses, missing rights and other schemas.

use tidewaiter::postgres::Database;

use super::{assert_refused, mirrored_site, scan_another};
use crate::service::harness::{drain, leaky, status};
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::site::{Ran, Site};

#[test]
fn a_malformed_url_is_refused_without_its_password_before_anything_is_touched() {
    let site = Site::new();
    for (url, cause) in [
        (format!("me:{PASSWORD}@db.test/scans"), "must look like postgres://"),
        (format!("mysql://me:{PASSWORD}@db.test/scans"), "must look like postgres://"),
        (format!("postgres://me:{PASSWORD}@db.test:port/scans"), "invalid port"),
        (format!("postgres://me:a/{PASSWORD}@db.test/scans"), "%2F"),
        (format!("postgres://me:12/{PASSWORD}@db.test/scans"), "%2F"),
        (format!("postgres://me:12#{PASSWORD}@db.test/scans"), "%23"),
        (format!("postgres://me:12?{PASSWORD}@db.test/scans"), "%3F"),
        (format!("postgres://me@db.test/scans?pasword={PASSWORD}"), "unknown parameter"),
    ] {
        site.configure("");
        assert_refused(site.run(&["serve", "--drain", "--database-url", &url]), cause);
        site.configure(&format!("database_url = '{url}'"));
        assert_refused(site.run(&["status"]), "line 1: the database URL");
    }
    assert!(!site.data_dir().exists());
}

#[test]
fn an_address_without_its_option_is_refused_without_its_password() {
    for command in ["restore", "worker", "scan"] {
        let complaint =
            Site::new().run(&[command, &format!("postgres://me:{PASSWORD}@localhost/scans")]).exits(2).stderr;
        assert!(complaint.contains("--database-url") && !complaint.contains(PASSWORD), "{complaint}");
    }
}

#[test]
fn neither_the_help_nor_explain_config_shows_the_password() {
    let (site, url) = (Site::new(), format!("postgresql://me:{PASSWORD}@/scans?host=/socket&password={PASSWORD}"));
    let run = |argument| Ran::of(site.command(&[argument]).env("TIDEWAITER_DATABASE_URL", &url)).exits(0).stdout;
    let (help, explained) = (run("--help"), run("explain-config"));
    assert!(explained.contains("postgres://me@localhost/scans?host=/socket"), "{explained}");
    assert!(!help.contains(PASSWORD) && !explained.contains(PASSWORD));
}

#[test]
fn a_database_that_will_not_do_is_refused_with_the_cause() {
    let postgres = Postgres::start();
    postgres.query(&format!("CREATE USER guest PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC"));
    postgres.query("CREATE DATABASE latin OWNER tidewaiter ENCODING 'LATIN1' TEMPLATE template0");
    postgres.query("CREATE TABLE jobs (of_another_program int)");
    let site = Site::new();
    for (url, cause) in [
        (postgres.url().replace(PASSWORD, &format!("not-{PASSWORD}")), "check the user and the password"),
        (postgres.url() + "&sslmode=sometimes", "sometimes"),
        (postgres.url() + "&sslrootcert=absent.pem", "the file that `sslrootcert` names"),
        (postgres.url_for("tidewaiter", "absent"), "create it first"),
        (postgres.url_for("guest", "tidewaiter"), "CREATE on their schema"),
        (postgres.url_for("tidewaiter", "latin"), "must be UTF8"),
        (postgres.url(), "a schema of its own"),
    ] {
        assert_refused(site.run(&["serve", "--listen", "127.0.0.1:0", "--database-url", &url]), cause);
    }
    assert!(status(&site)["mirror"].is_null());

    postgres.query("CREATE SCHEMA own AUTHORIZATION tidewaiter");
    site.run(&["serve", "--drain", "--database-url", &(postgres.url() + "&options=-csearch_path=own")]).exits(0);
    assert_eq!(postgres.query("SELECT deliveries > 0 FROM own.mirror_state"), ["t"]);
}

#[test]
fn a_drain_fails_if_it_has_never_reached_the_server() {
    let mut postgres = Postgres::start();
    postgres.stop();
    assert_refused(mirrored_site(&postgres).run(&["serve", "--drain"]), "cannot reach it");
}

#[test]
fn a_right_that_was_taken_away_is_told_and_a_denial_outranks_it() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    drain(&site);
    postgres.query("REVOKE INSERT ON jobs FROM tidewaiter");
    assert_refused(scan_another(&site, 1), "permission denied for table jobs");
    assert!(status(&site)["mirror"]["error"].as_str().unwrap().contains("permission denied"));
    site.write("leaky.tgz", leaky(1));
    assert!(site.scan(&["leaky.tgz"]).exits(1).stderr.contains("permission denied"));
    postgres.query("GRANT INSERT ON jobs TO tidewaiter");
    site.run(&["mirror", "sync"]).exits(0);
    assert_eq!(postgres.query("SELECT state FROM verdicts ORDER BY job"), ["allowed", "denied"]);
}

#[tokio::test]
async fn the_schema_is_made_once_and_a_newer_one_is_refused() {
    let postgres = Postgres::start();
    let database = Database::new(&postgres.url().parse().unwrap()).unwrap();
    tokio::try_join!(database.connect(), database.connect()).unwrap();
    postgres.query("INSERT INTO tidewaiter_migrations VALUES (99, 'later', now(), true, '', 0)");
    let site = mirrored_site(&postgres);
    for command in [&["serve", "--drain"][..], &["restore"], &["mirror", "sync"]] {
        assert_refused(site.run(command), "upgrade Tidewaiter");
    }
}

#[test]
fn doctor_tells_how_the_database_stands_and_changes_nothing() {
    let postgres = Postgres::start();
    let (site, other) = (mirrored_site(&postgres), mirrored_site(&postgres));
    assert!(site.run(&["doctor"]).exits(0).stdout.contains("is empty, and ready"));
    assert!(postgres.query("SELECT FROM pg_tables WHERE schemaname = 'public'").is_empty());
    drain(&site);
    assert!(site.run(&["doctor"]).exits(0).stdout.contains("was last written at"));
    assert!(other.run(&["doctor"]).exits(1).stdout.contains("the mirror of another data directory"));
    assert!(!other.data_dir().exists());
}
