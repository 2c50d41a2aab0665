//! From the advisories that hit one package to its findings: one for each flaw, however many records tell of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::rating::Rating;
use super::record::Advisory;
use super::version::Order;
use crate::model::{Code, Detail, Finding, Package, Severity, Vulnerability, cve_in};

pub struct Hit {
    pub advisory: Advisory,
    pub rating: Rating,
    pub fixed_in: Option<String>,
}

pub fn of(package: &Package, order: Order, mut hits: Vec<Hit>) -> Vec<Finding> {
    hits.sort_by(|left, right| left.advisory.id.cmp(&right.advisory.id));
    drop_repeating_bulletins(&mut hits);
    groups_of_aliases(&hits).map(|group| finding(package, order, &group)).collect()
}

/// A bulletin such as `DSA-…` or `USN-…` announces the fix for CVEs that mostly have records of their own, such as
/// `DEBIAN-CVE-…`. Those rate each flaw, and the bulletin none, so it counts only if it has more to say.
fn drop_repeating_bulletins(hits: &mut Vec<Hit>) {
    let with_fix = hits.iter().filter(|hit| hit.fixed_in.is_some());
    let told: HashSet<_> = with_fix.filter_map(|hit| cve_in(&hit.advisory.id)).map(str::to_owned).collect();
    hits.retain(|Hit { advisory, .. }| {
        let is_told = |id: &String| cve_in(id).is_some_and(|cve| told.contains(cve));
        let is_bulletin = !advisory.upstream.is_empty() && cve_in(&advisory.id).is_none();
        !is_bulletin || advisory.reports_malware() || !advisory.upstream.iter().all(is_told)
    });
}

/// Aliases are symmetric and transitive.
fn groups_of_aliases(hits: &[Hit]) -> impl Iterator<Item = Vec<&Hit>> {
    let mut leaders: Vec<_> = (0..hits.len()).collect();
    let leader_of = |leaders: &[usize], mut index: usize| {
        while leaders[index] != index {
            index = leaders[index];
        }
        index
    };
    let mut first_with = HashMap::new();
    for (index, hit) in hits.iter().enumerate() {
        for id in hit.advisory.ids() {
            let other = *first_with.entry(id).or_insert(index);
            let (own, other) = (leader_of(&leaders, index), leader_of(&leaders, other));
            leaders[own.max(other)] = own.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    hits.iter().enumerate().for_each(|(index, hit)| groups.entry(leader_of(&leaders, index)).or_default().push(hit));
    groups.into_values()
}

fn finding(package: &Package, order: Order, group: &[&Hit]) -> Finding {
    let gravity = |hit: &&&Hit| Reverse((hit.advisory.id.starts_with("MAL-"), hit.rating.severity()));
    let lead = group.iter().min_by_key(gravity).expect("no group is empty");
    let is_malware = group.iter().any(|hit| hit.advisory.reports_malware());
    let severity = if is_malware { Some(Severity::Critical) } else { lead.rating.severity() };
    let cvss = [lead].into_iter().chain(group).find_map(|hit| hit.rating.cvss.as_ref());
    // Where the records differ, only the latest of their fixes satisfies them all.
    let fixed_in = group.iter().filter_map(|hit| hit.fixed_in.clone()).max_by(|left, right| order.compare(left, right));
    let ids: BTreeSet<_> = group.iter().flat_map(|hit| hit.advisory.ids()).collect();
    let upstream: BTreeSet<_> = group.iter().flat_map(|hit| &hit.advisory.upstream).collect();
    Finding {
        code: if is_malware { Code::KnownMalicious } else { Code::Vulnerability },
        rule: lead.advisory.id.clone(),
        title: lead.advisory.title.clone(),
        advice: advice_for(is_malware, fixed_in.as_deref()),
        severity: severity.unwrap_or(Severity::High),
        package: Some(package.named()),
        detail: Detail::Vulnerability(Vulnerability {
            aliases: ids.into_iter().filter(|id| **id != lead.advisory.id).cloned().collect(),
            upstream: upstream.into_iter().cloned().collect(),
            fixed_in,
            cvss_vector: cvss.map(|cvss| cvss.vector.clone()),
            cvss_score: cvss.map(|cvss| cvss.tenths),
            is_rated: severity.is_some(),
        }),
        locations: Vec::new(),
    }
}

pub fn advice_for(is_malware: bool, fixed_in: Option<&str>) -> String {
    match fixed_in {
        _ if is_malware => "Remove it, and replace every credential that it could reach where it ran.".to_owned(),
        Some(version) => format!("Upgrade to {version} or later."),
        None => "No fixed version is known.".to_owned(),
    }
}
