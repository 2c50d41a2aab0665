//! Verifies the Sigstore attestations of npm and PyPI releases, against the bytes that were scanned.

mod attestation;
mod documents;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures_util::future::{BoxFuture, try_join_all};
use reqwest::StatusCode;
use sigstore_trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_verify::Verifier;
use tokio::sync::Semaphore;

use super::service::{Service, authorized};
use super::{Lookup, Question, about};
use crate::config::Config;
use crate::host::read_text;
use crate::http::host_of;
use crate::model::{Code, Link, PackageKind, Release, ReleaseFile, ScanError, Severity};
use crate::scanner::Yield;
use attestation::Attestation;

pub const NAME: &str = "provenance";
/// A release may have a hundred wheels, each with an attestation of its own.
const FILES_AT_ONCE: usize = 8;

struct Provenance {
    trusted_root: Option<PathBuf>,
    verifier: OnceLock<Result<Verifier, String>>,
    npm: Service,
    pypi: Service,
}

enum Standing {
    Verified,
    Unattested,
    Invalid(String),
}

pub fn start(config: &Config) -> Arc<dyn Lookup> {
    Arc::new(Provenance {
        trusted_root: config.network.provenance.trusted_root.clone(),
        verifier: OnceLock::new(),
        npm: Service::new("the npm registry", 0),
        pypi: Service::new("the Python index", 0),
    })
}

impl Lookup for Provenance {
    fn name(&self) -> &str {
        NAME
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        Box::pin(async move {
            let mut found = Yield::default();
            let Some(release) = question.release.filter(|it| it.kind != PackageKind::Cargo) else { return Ok(found) };
            let at_once = Semaphore::new(FILES_AT_ONCE);
            let standings = try_join_all(release.files.iter().map(|file| async {
                let _turn = at_once.acquire().await;
                self.standing(file, release, question).await
            }));
            let (package, mut unattested) = (&release.package, 0);
            for (file, standing) in release.files.iter().zip(standings.await?) {
                match standing {
                    Standing::Verified => {}
                    Standing::Unattested => unattested += 1,
                    Standing::Invalid(cause) => {
                        let title = format!("The attestation of {} does not verify: {cause}", file.name);
                        let advice = "Do not install it. If another Sigstore instance or a newer key signed it, set \
                                      network.provenance.trusted_root.";
                        let (code, rule) = (Code::ProvenanceInvalid, "provenance-invalid");
                        found.findings.push(about(package, code, rule, Severity::Critical, &title, advice));
                    }
                }
            }
            if unattested > 0 {
                let is_all = unattested == release.files.len();
                let title = if is_all { "It has no attestation" } else { "Some of its files have no attestation" };
                let advice = "Nothing shows where it was built. Ask its publisher to attest to that.";
                let (code, rule) = (Code::ProvenanceMissing, "provenance-missing");
                found.findings.push(about(package, code, rule, Severity::Low, title, advice));
            }
            Ok(found)
        })
    }
}

impl Provenance {
    async fn standing(
        &self,
        file: &ReleaseFile,
        release: &Release,
        question: &Question<'_>,
    ) -> Result<Standing, ScanError> {
        let Some(link) = &file.attestations else { return Ok(Standing::Unattested) };
        let attestations = self.fetch(link, release, question).await?;
        if attestations.is_empty() {
            return Ok(Standing::Unattested);
        }
        let verifier = self.verifier()?;
        Ok(match attestations.iter().try_for_each(|attestation| attestation.verify(verifier, file, release)) {
            Ok(()) => Standing::Verified,
            Err(cause) => Standing::Invalid(format!("{cause:#}")),
        })
    }

    async fn fetch(
        &self,
        link: &Link,
        release: &Release,
        question: &Question<'_>,
    ) -> Result<Vec<Attestation>, ScanError> {
        let is_npm = release.kind == PackageKind::Npm;
        let call = if is_npm { &self.npm } else { &self.pypi }.take_turn(question).await?;
        let reply = call.get(&link.url, authorized(link.authorization.as_deref())?).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(Vec::new()),
            // PyPI's way of saying that attestations are turned off for the moment.
            status @ StatusCode::FORBIDDEN if !is_npm => {
                Err(ScanError::upstream(format!("{} answered {status}", host_of(&link.url))))
            }
            _ if is_npm => Ok(reply.json::<documents::Npm>()?.attestations(release.repository()?)),
            _ => Ok(reply.json::<documents::PyPi>()?.attestations()),
        }
    }

    fn verifier(&self) -> Result<&Verifier, ScanError> {
        let load = || -> anyhow::Result<Verifier> {
            let own = self.trusted_root.as_deref().map(read_text).transpose()?;
            Ok(Verifier::new(&TrustedRoot::from_json(own.as_deref().unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT))?)?)
        };
        let verifier = self.verifier.get_or_init(|| load().map_err(|error| error.to_string()));
        verifier.as_ref().map_err(|cause| ScanError::Scanner(format!("network.provenance.trusted_root: {cause}")))
    }
}
