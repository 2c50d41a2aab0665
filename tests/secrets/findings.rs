//! Which rule reports a secret, how grave it is, and what is shown of it.

use serde_json::json;
use tidewaiter::model::Digest;

use super::{filler, findings_in};
use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::site::{Site, column};

fn rules_and_severities(path: &str, template: &str) -> Vec<String> {
    let findings = findings_in(&[(path, &filler().text(template))]);
    let pairs = column(&findings, "/rule").into_iter().zip(column(&findings, "/severity"));
    pairs.map(|(rule, severity)| format!("{rule} {severity}")).collect()
}

#[test]
fn the_most_specific_rule_wins() {
    let token = github_token(1);
    let in_docker_config = format!(r#"{{"auths": {{"a.test": {{"auth": "«base64 ci:{token}»"}}}}}}"#);
    for (path, template, expected) in [
        ("app.ini", "password = «alnum:20»", "generic-password medium"),
        (".pypirc", "password = «alnum:20»", "python-index-credential high"),
        (".pypirc", &format!("password = {token}"), "github-pat high"),
        (".docker/config.json", &in_docker_config, "github-pat high"),
        (".env", "DB=Server=db;Password=«alnum:20»", "connection-string-password high"),
        ("a.yaml", "kind: Secret\ndata:\n  password: «base64 «alnum:20»»", "kubernetes-secret high"),
        ("a.yaml", "kind: Secret\ndata:\n  tls.key: «base64 «pem:PRIVATE KEY»»", "private-key high"),
    ] {
        assert_eq!(rules_and_severities(path, template), [expected], "{path}: {template}");
    }
}

#[test]
fn a_token_with_a_wrong_checksum_is_no_generic_secret_either() {
    assert_eq!(rules_and_severities(".env", "GITHUB_TOKEN=ghp_«alnum:36»"), [""; 0]);
}

#[test]
fn a_place_lowers_a_credential_but_does_not_hide_it() {
    for (path, template, expected) in [
        ("tests/.pgpass", "db:5432:*:app:«alnum:20»", "pgpass-password medium"),
        ("docs/setup.md", "DB_PASSWORD=«alnum:20»", "generic-password medium"),
        ("tests/login.py", "password = 'Passw0rd!'", "generic-password low"),
        (".m2/settings.xml", "<!-- <password>walrus</password> -->", "jvm-build-credential low"),
        (".m2/settings.xml", "<!-- --><password>walrus</password>", "jvm-build-credential high"),
        (".my.cnf", "#password=«alnum:20»", "database-client-password high"),
        ("app/login.py", "password = 'Passw0rd!'", "generic-password medium"),
        ("app/login.py", "def login():\n    \"\"\"Give password='Passw0rd!'.\"\"\"", "generic-password low"),
    ] {
        assert_eq!(rules_and_severities(path, template), [expected], "{path}: {template}");
    }
}

#[test]
fn one_password_is_one_finding_however_it_is_written() {
    let findings = findings_in(&[
        (".env", "DB_PASSWORD=Kestrel@2041"),
        ("url.txt", "postgres://app:Kestrel%402041@db.corp.test/shop"),
        ("a.yaml", &filler().text("kind: Secret\ndata:\n  password: «base64 Kestrel@2041\n»")),
        (".npmrc", &filler().text("_auth=«base64 ci:Kestrel@2041»")),
    ]);
    assert_eq!(column(&findings, "/preview"), ["********"]);
    assert_eq!(findings[0]["locations"].as_array().unwrap().len(), 4);
}

#[test]
fn only_a_machine_made_secret_has_a_plain_hash() {
    let random = filler().text("«alnum:32»");
    let plain_hash = Digest::of(random.as_bytes()).hex();
    assert_eq!(findings_in(&[(".env", &format!("API_TOKEN={random}"))])[0]["secret_sha256"], plain_hash);
    for setting in [&format!("DB_PASSWORD={random}"), "JWT_SECRET=C0rr3ctH0rs3B4tt3rySt4pl3"] {
        let [here, elsewhere] = [(); 2].map(|()| findings_in(&[(".env", setting)])[0].take());
        assert!(here["secret_sha256"].is_null());
        assert_eq!(here["preview"], "********");
        assert_ne!(here["id"], elsewhere["id"], "each installation has its own key");
    }
}

#[test]
fn what_an_image_was_built_with_is_found_and_never_shown() {
    let steps = [
        "RUN |1 NEXUS_PW=@ /bin/sh -c make",
        "RUN echo 'root:@' | chpasswd",
        "RUN redis-cli -a @ ping",
        "RUN echo machine git.corp.test login ci password @ > ~/.netrc",
        "RUN psql -c \"ALTER USER app PASSWORD '@'\"",
        "RUN openssl rsa -passin pass:@ -in a.key",
    ];
    let passwords: Vec<_> = (0..=steps.len()).map(|number| format!("Kestrel{number}Lantern41")).collect();
    let history =
        steps.iter().zip(&passwords).map(|(step, password)| json!({"created_by": step.replace('@', password)}));
    // A step is shown beside whatever is found in its layer.
    let layer = |seed: usize| tgz(&[(&format!("logs/db_password={}", passwords[0]), github_token(seed as u64))]);
    let fields = json!({"history": Vec::from_iter(history), "config": {"Env": [format!("DB_PASS={}", passwords[6])]}});
    let site = Site::new();
    Image::configured(&Vec::from_iter((0..steps.len()).map(layer)), fields).write(&site, "image");

    let ran = site.scan(&["--scanners", "secrets", "image"]).exits(1);
    let (rules, text) =
        (column(&ran.report()["findings"], "/rule"), site.run(&["scan", "--scanners", "secrets", "image"]));
    assert_eq!(rules.iter().filter(|rule| *rule != "github-pat").count(), passwords.len(), "{rules:?}");
    assert_eq!(rules.iter().filter(|rule| *rule == "image-setting").count(), 2);
    assert!(ran.stdout.contains("redis-cli -a ******** ping"));
    for password in &passwords {
        assert!(!ran.stdout.contains(password) && !text.stdout.contains(password) && !site.has_stored(password));
    }
}

#[test]
fn names_and_messages_that_only_mention_credentials_are_not_masked() {
    for text in
        ["corp.test/vault-secret:sha-4f2a9c81d7e3b605", "corp.test/password: unauthorized", "token = next(tokens)"]
    {
        assert_eq!(tidewaiter::scanner::secrets::matcher().mask(text), text);
    }
}

#[test]
fn documentation_lowers_what_only_a_name_speaks_for_and_a_plain_comment_does_not() {
    let long_comment = format!("// {} postgres://app:key_7890@db.corp.test", "word ".repeat(40));
    for (path, template, expected) in [
        ("a.py", "def f():\n    \"\"\"\n    token = '«alnum:32»'\n", "generic-secret low"),
        ("a.ts", "/**\n * token: '«alnum:32»'", "generic-secret low"),
        ("a.ts", "// token: '«alnum:32»'", "generic-secret medium"),
        ("a.ts", &long_comment, "url-password low"),
    ] {
        assert_eq!(rules_and_severities(path, template), [expected], "{template}");
    }
}

#[test]
fn code_between_two_tags_and_a_mode_are_no_values() {
    for code in [
        r#"'<b class="password">'+(a?b.x1:«alnum:20»)+'</b>'"#,
        "if (password === 'oauth2') {}",
        "password = password.encode('latin1')",
    ] {
        assert_eq!(rules_and_severities("a.js", code), [""; 0], "{code}");
    }
}

#[test]
fn a_value_and_a_key_are_found_up_to_their_stated_lengths() {
    let key = |lines: usize| {
        ["-----BEGIN PRIVATE KEY-----\n", &"«base64:63»\n".repeat(lines), "-----END PRIVATE KEY-----"].concat()
    };
    for (longest, longer) in
        [("token = '«alnum:4096»'".to_owned(), "token = '«alnum:4097»'".to_owned()), (key(239), key(240))]
    {
        assert_eq!(rules_and_severities("a.py", &longest).len(), 1);
        assert_eq!(rules_and_severities("a.py", &longer), [""; 0]);
    }
}
