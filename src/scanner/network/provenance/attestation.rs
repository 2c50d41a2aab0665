//! One attestation: what it claims, and whether the trusted root bears that out.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sigstore_verify::crypto::{CertificateInfo, parse_certificate_info, verify_signature};
use sigstore_verify::types::{ArtifactDigest, Bundle, HashAlgorithm, SignatureContent, Statement};
use sigstore_verify::{CertificateError, Error, TimestampError, TransparencyLogError, VerificationPolicy, Verifier};

use crate::model::{Algorithm, Checksum, Package, PackageKind, Release, ReleaseFile};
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

/// From the least grave up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Verified,
    /// It is sound in itself, but rests on a key that the trusted root lacks.
    Untrusted(String),
    Invalid(String),
}

impl Attestation {
    pub fn verify(&self, verifier: &Verifier, file: &ReleaseFile, release: &Release) -> Standing {
        let verified = self.check_claims(file, release).and_then(|bundle| {
            Ok(verifier.verify(digest(file, release.kind)?, &bundle, &VerificationPolicy::any_identity()))
        });
        // The library's errors quote their own causes.
        match verified {
            Ok(Ok(_)) => Standing::Verified,
            Ok(Err(error)) if may_need_a_newer_root(&error) => Standing::Untrusted(error.to_string()),
            Ok(Err(error)) => Standing::Invalid(error.to_string()),
            Err(error) => Standing::Invalid(error.to_string()),
        }
    }

    /// All that no newer root could mend. It goes first, since the library stops at the first key that it lacks.
    fn check_claims(&self, file: &ReleaseFile, release: &Release) -> Result<Bundle> {
        let bundle = Bundle::from_json(&self.bundle.to_string())?;
        let SignatureContent::DsseEnvelope(envelope) = &bundle.content else { bail!("it makes no statement") };
        let certificate = parse_certificate_info(bundle.signing_certificate().context("it has no certificate")?)?;
        let scheme = certificate.key_algorithm.default_signing_scheme();
        verify_signature(&certificate.public_key, &envelope.pae(), &envelope.signature.sig, scheme)
            .map_err(|_| anyhow!("its signature is not that of its certificate's key"))?;
        self.signer.check(&certificate)?;
        let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes())?;
        let [subject] = &statement.subject[..] else { bail!("it is not about one file") };
        ensure!(is_name_of(&subject.name, file, release), "it is about {}", subject.name);
        let sha256 = subject.digest.sha256.as_ref().map(|hash| &hash.as_bytes()[..]);
        let sha512 = subject.digest.sha512.as_ref().map(|hash| &hash.as_bytes()[..]);
        let is_stated = |checksum: &Checksum| [sha256, sha512].contains(&Some(&checksum.bytes[..]));
        ensure!(file.checksums.iter().any(is_stated), "it is about other bytes");
        Ok(bundle)
    }
}

/// Sigstore rotates the keys of its authorities and logs, and nothing tells a new key from a forger's.
fn may_need_a_newer_root(error: &Error) -> bool {
    matches!(
        error,
        Error::Certificate(
            CertificateError::ChainInvalid(_) | CertificateError::NoValidAuthority { .. } | CertificateError::Sct(_)
        ) | Error::TransparencyLog(TransparencyLogError::UnknownLog { .. })
            | Error::Timestamp(TimestampError::Invalid(_))
            | Error::InvalidTrustRoot(_)
    )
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
    fn check(&self, certificate: &CertificateInfo) -> Result<()> {
        let identity = certificate.identity.as_ref().map_or("nobody", |identity| identity.as_str());
        // The identity is that of the workflow, which may be shared from another repository.
        let source = certificate.ci_claims.source_repository_uri.as_deref().unwrap_or(identity);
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
