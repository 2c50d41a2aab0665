//! Verifies the Sigstore attestations of npm and PyPI releases, against the bytes that were scanned.

mod attestation;
mod documents;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};
use reqwest::StatusCode;
use sigstore_trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_verify::Verifier;
use tokio::sync::Semaphore;

use super::service::Service;
use super::{Lookup, Question, about, quoted};
use crate::config::Config;
use crate::host::read_text;
use crate::http::authorized;
use crate::model::{Code, Gap, PackageKind, Release, ReleaseFile, ScanError, Severity};
use crate::scanner::Yield;
use attestation::{Attestation, Standing};

pub const NAME: &str = "provenance";
const ROOT_SETTING: &str = "network.provenance.trusted_root";
/// A release may have a hundred wheels, each with an attestation of its own.
const FILES_AT_ONCE: usize = 8;

struct Provenance {
    trusted_root: Option<PathBuf>,
    npm: Service,
    pypi: Service,
}

pub fn start(config: &Config) -> Arc<dyn Lookup> {
    Arc::new(Provenance {
        trusted_root: config.network.provenance.trusted_root.clone(),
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
            let release = question.release.filter(|release| release.kind != PackageKind::Cargo);
            let Some(release) = release else { return Ok(Yield::default()) };
            let at_once = Semaphore::new(FILES_AT_ONCE);
            let of_files = try_join_all(release.files.iter().map(|file| async {
                let _turn = at_once.acquire().await;
                self.fetch(file, release, question).await
            }));
            self.judge(release, &of_files.await?)
        })
    }
}

impl Provenance {
    async fn fetch(
        &self,
        file: &ReleaseFile,
        release: &Release,
        question: &Question<'_>,
    ) -> Result<Vec<Attestation>, ScanError> {
        let Some(link) = &file.attestations else { return Ok(Vec::new()) };
        let is_npm = release.kind == PackageKind::Npm;
        let call = if is_npm { &self.npm } else { &self.pypi }.take_turn(question).await?;
        let reply = call.get(&link.url, authorized(link.authorization.as_deref())?).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(Vec::new()),
            // PyPI's way of saying that attestations are turned off for the moment.
            StatusCode::FORBIDDEN if !is_npm => Err(ScanError::upstream(reply.summary())),
            _ if is_npm => Ok(reply.json::<documents::Npm>()?.attestations(release.repository()?)),
            _ => Ok(reply.json::<documents::PyPi>()?.attestations()),
        }
    }

    /// `of_files` are the attestations of each of the release's files.
    fn judge(&self, release: &Release, of_files: &[Vec<Attestation>]) -> Result<Yield, ScanError> {
        let (package, mut found) = (&release.package, Yield::default());
        let missing = |title| {
            let advice = "Nothing shows where it was built. Ask its publisher to attest to that.";
            about(package, Code::ProvenanceMissing, "provenance-missing", Severity::Low, title, advice)
        };
        if of_files.iter().all(Vec::is_empty) {
            return Ok(Yield { findings: vec![missing("It has no attestation")], ..found });
        }
        if of_files.iter().any(Vec::is_empty) {
            found.findings.push(missing("Some of its files have no attestation"));
        }
        let verifier = self.verifier().map_err(|cause| ScanError::Scanner(format!("{ROOT_SETTING}: {cause}")))?;
        for (file, attestations) in release.files.iter().zip(of_files) {
            match attestations.iter().map(|attestation| attestation.verify(&verifier, file, release)).max() {
                Some(Standing::Invalid(cause)) => {
                    let title = format!("The attestation of {} does not verify: {cause}", file.name);
                    let (code, rule) = (Code::ProvenanceInvalid, "provenance-invalid");
                    found.findings.push(about(package, code, rule, Severity::Critical, &title, "Do not install it."));
                }
                Some(Standing::Untrusted(cause)) if found.gaps.is_empty() => {
                    let reason = format!(
                        "the attestation of {} is forged, or rests on keys that are newer than the trusted root; \
                         set {ROOT_SETTING} to Sigstore's current one, and scan again ({cause})",
                        file.name
                    );
                    found.gaps.push(Gap::of_whole_input(Code::ScannerError, quoted(&reason)));
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// The root is read for each release, so that it can be replaced under a running service.
    fn verifier(&self) -> anyhow::Result<Verifier> {
        let own = self.trusted_root.as_deref().map(read_text).transpose()?;
        Ok(Verifier::new(&TrustedRoot::from_json(own.as_deref().unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT))?)?)
    }
}
