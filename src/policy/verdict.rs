//! Findings and gaps under a policy. The worst state wins.

use std::cmp::Reverse;

use wildmatch::WildMatch;

use crate::model::{
    Code, Coordinate, Detail, Finding, Gap, ImageReference, Mode, OnScannerError, Order, Policy, Severity, State,
    Subject, Verdict,
};

pub struct Evidence<'a> {
    pub findings: Vec<&'a Finding>,
    pub gaps: Vec<&'a Gap>,
    /// A scanner that must answer has not.
    pub is_pending: bool,
    pub is_block_listed: bool,
}

/// `excuse` says why a finding is accepted, if it is. An accepted one only warns.
pub fn judge(evidence: &Evidence<'_>, policy: &Policy, excuse: impl Fn(&Finding) -> Option<Code>) -> Verdict {
    let findings = evidence.findings.iter().map(|finding| match state_of_finding(finding, policy) {
        State::Allowed => (State::Allowed, finding.code),
        state => excuse(finding).map_or((state, finding.code), |code| (State::Warned, code)),
    });
    let gaps = evidence.gaps.iter().map(|gap| (state_of_gap(gap, policy), gap.code));
    let mut causes: Vec<(State, Code)> = findings
        .chain(gaps)
        .chain(evidence.is_pending.then_some((State::Quarantined, Code::ScanPending)))
        .chain(evidence.is_block_listed.then_some((State::Denied, Code::BlockList)))
        .filter(|(state, _)| *state > State::Allowed)
        .collect();
    causes.sort_by_key(|(state, code)| (Reverse(*state), *code));
    let mut reasons = Vec::new();
    for (_, code) in &causes {
        if !reasons.contains(code) {
            reasons.push(*code);
        }
    }
    Verdict { state: causes.first().map_or(State::Allowed, |(state, _)| *state), reasons }
}

/// What this finding alone would make of the verdict.
pub fn state_of_finding(finding: &Finding, policy: &Policy) -> State {
    let can_deny = match (finding.code, &finding.detail) {
        (Code::KnownMalicious, _) => return State::Denied,
        (Code::InstallHook, _) if policy.deny_install_hooks && policy.mode == Mode::Block => return State::Denied,
        (Code::InstallHook, _) => false,
        (_, Detail::Vulnerability(vulnerability)) => vulnerability.fixed_in.is_some(),
        _ => true,
    };
    match policy.mode {
        Mode::Block if can_deny && finding.severity >= policy.max_severity => State::Denied,
        _ if finding.severity >= policy.max_severity.min(Severity::Medium) => State::Warned,
        _ => State::Allowed,
    }
}

fn state_of_gap(gap: &Gap, policy: &Policy) -> State {
    match (gap.code, policy.scanner_error) {
        (Code::ScannerError, OnScannerError::Warn) => State::Warned,
        (Code::ScannerError, OnScannerError::Ignore) => State::Allowed,
        _ if gap.leaves_scan_unfinished() => State::Quarantined,
        _ => State::Warned,
    }
}

pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    // A package has many spellings, and its target only one.
    let canonical = Coordinate::parse(pattern).and_then(Result::ok).map(|coordinate| coordinate.to_string());
    let pattern = WildMatch::new_case_insensitive(canonical.as_deref().unwrap_or(pattern.trim()));
    pattern.matches(name) || short_names_of_image(name).iter().any(|name| pattern.matches(name))
}

/// As people type it: without Docker Hub's host and `library/`, and without a version for all of them.
fn short_names_of_image(name: &str) -> Vec<&str> {
    let Some(image) = name.parse::<ImageReference>().ok().filter(|image| image.to_string() == name) else {
        return Vec::new();
    };
    let repository = &name[..image.host.len() + "/".len() + image.repository.len()];
    let starts = ["", "docker.io/", "docker.io/library/"];
    starts.iter().flat_map(|start| [name, repository].map(|name| name.strip_prefix(start))).flatten().collect()
}

/// By the target's full name, its digest, or the digest of any of its parts.
pub fn is_block_listed(order: &Order, subject: &Subject, policy: &Policy) -> bool {
    let digests = subject.parts.iter().map(|part| part.input.digest).chain([subject.digest]).flatten();
    let of_release = subject.publication.iter().flat_map(|publication| publication.names());
    let mut names = digests.map(|digest| digest.to_string()).chain([order.target.to_string()]).chain(of_release);
    let matches = |name: String| policy.block_list.iter().any(|pattern| matches_pattern(pattern, &name));
    !policy.block_list.is_empty() && names.any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(severities: &[Severity], gaps: &[Code], policy: &Policy) -> (State, Vec<Code>) {
        let finding = |severity: &Severity| Finding {
            code: Code::SecretExposed,
            rule: String::new(),
            title: String::new(),
            advice: String::new(),
            severity: *severity,
            package: None,
            detail: Detail::None,
            locations: Vec::new(),
        };
        let findings: Vec<_> = severities.iter().map(finding).collect();
        let gaps: Vec<_> = gaps.iter().map(|code| Gap::of_whole_input(*code, String::new())).collect();
        let (findings, gaps) = (findings.iter().collect(), gaps.iter().collect());
        let verdict = judge(&Evidence { findings, gaps, is_pending: false, is_block_listed: false }, policy, |_| None);
        (verdict.state, verdict.reasons)
    }

    #[test]
    fn the_worst_state_wins_and_its_causes_come_first() {
        let policy = Policy::default();
        assert_eq!(verdict(&[Severity::Low], &[], &policy), (State::Allowed, vec![]));
        assert_eq!(
            verdict(&[Severity::Medium], &[Code::ScanIncomplete], &policy),
            (State::Quarantined, vec![Code::ScanIncomplete, Code::SecretExposed])
        );
        assert_eq!(
            verdict(&[Severity::Medium, Severity::High], &[Code::ArchiveUnopened, Code::ScannerError], &policy),
            (State::Denied, vec![Code::SecretExposed, Code::ScannerError, Code::ArchiveUnopened])
        );
    }

    #[test]
    fn a_pattern_may_name_an_image_as_it_is_typed() {
        let official = |pattern| matches_pattern(pattern, "docker.io/library/alpine:3.20");
        assert!(["alpine:3.20", "alpine", "Alpine:3.*", "library/alpine", "docker.io/*"].into_iter().all(official));
        assert!(!["alpine:3.21", "alp", "acme/alpine", "images.test/alpine"].into_iter().any(official));
        assert!(matches_pattern("images.test:5000/app", "images.test:5000/app:v1"));
        assert!(!matches_pattern("app", "images.test:5000/app:v1") && !matches_pattern("npm", "npm:cart"));
    }

    #[test]
    fn no_policy_makes_an_incomplete_scan_clean() {
        let lenient = Policy { mode: Mode::Warn, scanner_error: OnScannerError::Ignore, ..Policy::default() };
        assert_eq!(
            verdict(&[Severity::Critical], &[Code::ScannerError], &lenient),
            (State::Warned, vec![Code::SecretExposed])
        );
        assert_eq!(verdict(&[], &[Code::ScanIncomplete], &lenient).0, State::Quarantined);
    }
}
