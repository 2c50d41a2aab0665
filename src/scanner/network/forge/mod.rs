//! Checks a release's source repository: that it exists, is not archived, and has a tag for the version.
//!
//! The package only picks among the configured forges. It never supplies an address to call.

mod api;
mod tags;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::repository::Repository;
use super::service::Service;
use super::{Lookup, Question, about};
use crate::config::{self, Config};
use crate::model::{Code, Finding, Release, ScanError, Severity};
use crate::scanner::Yield;
use api::Api;

pub const NAME: &str = "forge";

struct Forges(Vec<(config::Forge, Service)>);

pub fn start(config: &Config) -> Arc<dyn Lookup> {
    let with_service = |forge: config::Forge| {
        let service = Service::new(&forge.host.to_lowercase(), forge.per_minute);
        (forge, service)
    };
    Arc::new(Forges(config.network.all_forges().map(with_service).collect()))
}

impl Lookup for Forges {
    fn name(&self) -> &str {
        NAME
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        Box::pin(async move {
            let Some(release) = question.release else { return Ok(Yield::default()) };
            Ok(Yield { findings: self.check(release, question).await?, ..Yield::default() })
        })
    }
}

impl Forges {
    async fn check(&self, release: &Release, question: &Question<'_>) -> Result<Vec<Finding>, ScanError> {
        let package = &release.package;
        let unchecked = |title: &str, advice| {
            vec![about(package, Code::RepositoryUnchecked, "repository-unchecked", Severity::Low, title, advice)]
        };
        let Some(repository) = release.repository()?.and_then(Repository::parse) else {
            return Ok(unchecked("It names no source repository", "Review the published files themselves."));
        };
        let is_its_forge = |(forge, _): &&(config::Forge, _)| forge.host.eq_ignore_ascii_case(&repository.host);
        let Some((forge, service)) = self.0.iter().find(is_its_forge) else {
            let title = format!("Its source repository is on {}, which is not a known forge", repository.host);
            return Ok(unchecked(&title, "If you trust that host, list it under [[network.forges]]."));
        };
        let api = Api::new(forge, service.line_up(question).await?, &repository)?;
        let warning = |code, rule, fault: &str, advice| {
            about(package, code, rule, Severity::Medium, &format!("Its source repository {repository} {fault}"), advice)
        };
        let missing = |advice| warning(Code::RepositoryMissing, "repository-missing", "is gone or private", advice);
        let Some(is_archived) = api.is_archived().await? else {
            return Ok(vec![missing("Anyone may be able to claim that name. Review the published files themselves.")]);
        };
        let mut findings = Vec::new();
        if is_archived {
            let advice = "Expect no fixes, and look for a replacement.";
            findings.push(warning(Code::RepositoryArchived, "repository-archived", "is archived", advice));
        }
        let Some(has_tag) = api.has_tag(&package.version, |tag| tags::is_of(tag, package, &repository)).await? else {
            findings.push(missing("Its project shows no code. Review the published files themselves."));
            return Ok(findings);
        };
        if !has_tag {
            let advice =
                "It may not have been built from that repository. Compare the published files with the source.";
            findings.push(warning(
                Code::TagMissing,
                "tag-missing",
                &format!("has no tag for {}", package.version),
                advice,
            ));
        }
        Ok(findings)
    }
}
