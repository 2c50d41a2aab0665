//! How npm and PyPI serve attestations. Each becomes a Sigstore bundle, with who must have signed it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::attestation::{Attestation, Signer};
use crate::scanner::network::repository::Repository;

#[derive(Deserialize)]
pub struct Npm {
    attestations: Vec<NpmAttestation>,
}

#[derive(Deserialize)]
struct NpmAttestation {
    bundle: Value,
}

/// PEP 740's provenance object.
#[derive(Deserialize)]
pub struct PyPi {
    attestation_bundles: Vec<PyPiBundle>,
}

#[derive(Deserialize)]
struct PyPiBundle {
    publisher: Publisher,
    attestations: Vec<Value>,
}

#[derive(Deserialize)]
struct Publisher {
    kind: String,
    repository: Option<String>,
    email: Option<String>,
}

impl Npm {
    /// The registry adds one under its own key, to say that it accepted the upload. That shows nothing of the build.
    pub fn attestations(self, declared_repository: Option<&str>) -> Vec<Attestation> {
        let signer = declared_repository.and_then(Repository::parse).map_or(Signer::Anyone, Signer::Repository);
        let bundles = self.attestations.into_iter().map(|attestation| attestation.bundle);
        let of_builds = bundles.filter(|bundle| bundle["verificationMaterial"]["publicKey"].is_null());
        of_builds.map(|bundle| Attestation { bundle, signer: signer.clone() }).collect()
    }
}

impl PyPi {
    pub fn attestations(self) -> Vec<Attestation> {
        let of_bundle = |PyPiBundle { publisher, attestations }| {
            let signer = publisher.signer();
            attestations.into_iter().map(move |it| Attestation { bundle: as_bundle(&it), signer: signer.clone() })
        };
        self.attestation_bundles.into_iter().flat_map(of_bundle).collect()
    }
}

impl Publisher {
    fn signer(self) -> Signer {
        let path = self.repository.map(|path| path.to_lowercase().split('/').map(str::to_owned).collect());
        match (self.kind.as_str(), path, self.email) {
            ("GitHub", Some(path), _) => Signer::Repository(Repository { host: "github.com".to_owned(), path }),
            ("GitLab", Some(path), _) => Signer::Repository(Repository { host: "gitlab.com".to_owned(), path }),
            ("Google", _, Some(email)) => Signer::Account(email),
            _ => Signer::Anyone,
        }
    }
}

fn as_bundle(attestation: &Value) -> Value {
    let (material, envelope) = (&attestation["verification_material"], &attestation["envelope"]);
    json!({
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {
            "certificate": {"rawBytes": material["certificate"]},
            "tlogEntries": material["transparency_entries"],
        },
        "dsseEnvelope": {
            "payloadType": "application/vnd.in-toto+json",
            "payload": envelope["statement"],
            "signatures": [{"sig": envelope["signature"]}],
        },
    })
}
