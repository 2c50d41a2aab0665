//! One attestation. The library checks its signature, certificate, log proof and digest; this adds who and what.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sigstore_verify::types::{ArtifactDigest, Bundle, HashAlgorithm, SignatureContent, Statement};
use sigstore_verify::{VerificationPolicy, VerificationResult, Verifier};

use crate::model::{Algorithm, Package, PackageKind, Release, ReleaseFile};
use crate::scanner::network::repository::Repository;

pub struct Attestation {
    pub bundle: serde_json::Value,
    pub signer: Signer,
}

/// Anyone can get a certificate, so a sound signature means little until it is the right party's.
#[derive(Clone)]
pub enum Signer {
    /// A workflow of this repository.
    Repository(Repository),
    Account(String),
    /// The registry names nobody to hold it against.
    Anyone,
}

impl Attestation {
    pub fn verify(&self, verifier: &Verifier, file: &ReleaseFile, release: &Release) -> Result<()> {
        // The library's errors quote their own causes.
        let bundle = Bundle::from_json(&self.bundle.to_string()).map_err(|error| anyhow!("{error}"))?;
        let verified = verifier.verify(digest(file, release.kind)?, &bundle, &VerificationPolicy::any_identity());
        self.signer.check(&verified.map_err(|error| anyhow!("{error}"))?)?;
        let SignatureContent::DsseEnvelope(envelope) = &bundle.content else { bail!("it makes no statement") };
        let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes())?;
        let [subject] = &statement.subject[..] else { bail!("it is about several files") };
        ensure!(is_name_of(&subject.name, file, release), "it is about {}", subject.name);
        Ok(())
    }
}

fn digest(file: &ReleaseFile, kind: PackageKind) -> Result<ArtifactDigest> {
    let (ours, theirs) = match kind {
        PackageKind::Npm => (Algorithm::Sha512, HashAlgorithm::Sha2512),
        _ => (Algorithm::Sha256, HashAlgorithm::Sha2256),
    };
    let checksum = file.checksum(ours).with_context(|| format!("the file's {theirs} is not known"))?;
    Ok(ArtifactDigest::new(theirs, checksum.bytes.clone())?)
}

/// npm's is a package URL. PyPI's is the file's name, which some signers respell and whose tags they sort.
fn is_name_of(subject: &str, file: &ReleaseFile, release: &Release) -> bool {
    let words = |name: &str| BTreeSet::from_iter(name.split(['-', '_', '.']).map(str::to_lowercase));
    match release.kind {
        PackageKind::Npm => Package::from_purl(subject).is_some_and(|named| named.purl() == release.package.purl()),
        _ => words(subject) == words(&file.name),
    }
}

impl Signer {
    fn check(&self, verified: &VerificationResult) -> Result<()> {
        let identity = verified.identity().map_or("nobody", |identity| identity.as_str());
        // The identity is that of the workflow, which may be shared from another repository.
        let source = verified.certificate().and_then(|it| it.ci_claims.source_repository_uri.as_deref());
        let source = source.unwrap_or(identity);
        match self {
            Self::Repository(own) => {
                ensure!(Repository::parse(source).as_ref() == Some(own), "it was signed by {source}, not by {own}");
            }
            Self::Account(own) => ensure!(identity == own, "it was signed by {identity}, not by {own}"),
            Self::Anyone => {}
        }
        Ok(())
    }
}
