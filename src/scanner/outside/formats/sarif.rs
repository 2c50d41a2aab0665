//! SARIF 2.1.0. A suppressed result counts like any other, since the artifact may have suppressed it.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::{Claim, Printed, What, documents, severity};
use crate::config::{Finds, Tool};
use crate::model::{Code, Severity};

#[derive(Deserialize)]
struct Log {
    runs: Vec<Value>,
}

pub fn read(output: &[u8], tool: &Tool, printed: &mut Printed) -> Result<()> {
    for log in documents(output, "SARIF") {
        let Log { runs } = log?;
        ensure!(!runs.is_empty(), "its SARIF holds no run");
        runs.iter().try_for_each(|run| read_run(run, tool, printed))?;
    }
    Ok(())
}

fn read_run(run: &Value, tool: &Tool, printed: &mut Printed) -> Result<()> {
    for invocation in list(&run["invocations"]) {
        let notes = ["toolExecutionNotifications", "toolConfigurationNotifications"].map(|it| list(&invocation[it]));
        let errors = notes.into_iter().flatten().filter(|note| note["level"] == "error");
        let failure = (invocation["executionSuccessful"] == false).then_some("it says that it failed");
        let reasons = errors.map(|note| text(&note["message"]["text"])).chain(failure);
        printed.gaps.extend(reasons.map(|reason| (Code::ScannerError, reason.to_owned())));
    }
    let (driver, extensions) = (&run["tool"]["driver"], list(&run["tool"]["extensions"]));
    let all_rules = extensions.iter().chain([driver]).flat_map(|component| list(&component["rules"]));
    let rules: HashMap<_, _> = all_rules.map(|rule| (text(&rule["id"]), rule)).collect();
    // The standard leaves them out when the tool failed, and has an empty list when it found nothing.
    let results = run["results"].as_array().context("its SARIF has no list of results")?;
    let is_a_problem = |result: &&Value| {
        !["pass", "notApplicable"].contains(&text(&result["kind"])) && result["baselineState"] != "absent"
    };
    for result in results.iter().filter(is_a_problem) {
        let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
        let by_index = || result["ruleIndex"].as_u64().map(|index| &driver["rules"][index as usize]);
        let rule = id.and_then(|id| rules.get(id).copied()).or_else(by_index).unwrap_or(&Value::Null);
        let id = id.or(rule["id"].as_str()).unwrap_or("unnamed");
        let title = rule["shortDescription"]["text"].as_str().unwrap_or(id);
        let nowhere = [Value::Null];
        for location in Some(list(&result["locations"])).filter(|all| !all.is_empty()).unwrap_or(&nowhere) {
            let (file, region) =
                (&location["physicalLocation"]["artifactLocation"], &location["physicalLocation"]["region"]);
            let listed = || run["artifacts"][file["index"].as_u64()? as usize]["location"]["uri"].as_str();
            let uri = file["uri"].as_str().or_else(listed).unwrap_or_default();
            printed.claims.push(Claim {
                rule: id.to_owned(),
                title: title.to_owned(),
                severity: severity_of(result, rule, tool),
                path: percent_decode_str(uri.trim_start_matches("file://")).decode_utf8_lossy().into_owned(),
                line: region["startLine"].as_u64().unwrap_or(0),
                what: What::of(tool.finds, text(&result["message"]["text"]), text(&region["snippet"]["text"])),
            });
        }
    }
    Ok(())
}

/// What is said of the result outranks what is said of its rule, and a score outranks a level.
fn severity_of(result: &Value, rule: &Value, tool: &Tool) -> Severity {
    let rating = |value: &Value| severity(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let [own_score, rules_score] = [result, rule].map(|it| rating(&it["properties"]["security-severity"]));
    let (own_level, rules_level) = (rating(&result["level"]), rating(&rule["defaultConfiguration"]["level"]));
    // Scanners for vulnerabilities have a rule for each, and its score tells high from critical.
    let by_rule = rules_score.filter(|_| tool.finds == Finds::Vulnerabilities);
    own_score.or(by_rule).or(own_level).or(rules_score).or(rules_level).unwrap_or(tool.severity)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
