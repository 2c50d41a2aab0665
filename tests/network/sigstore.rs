//! A small Sigstore of the tests' own: a certificate authority, a certificate log and a signature log.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use sigstore_verify::crypto::KeyPair;
use tidewaiter::model::Digest;

/// Five minutes into the ten that a certificate is good for.
pub const SIGNED_AT: u64 = 1_767_225_900;
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

const COMMON_NAME: &str = "550403";
const ECDSA_WITH_SHA256: &str = "2a8648ce3d040302";
const BASIC_CONSTRAINTS: &str = "551d13";
const ALTERNATIVE_NAME: &str = "551d11";
const EXTENDED_KEY_USAGE: &str = "551d25";
const CODE_SIGNING: &str = "2b06010505070303";
const SOURCE_REPOSITORY: &str = "2b0601040183bf30010c";
const CERTIFICATE_TIMESTAMPS: &str = "2b06010401d679020402";

#[derive(Clone)]
pub struct Key(Rc<KeyPair>);

#[derive(Clone)]
pub struct Sigstore {
    pub authority: Key,
    pub certificate_log: Key,
    pub log: Key,
    pub logs_at: u64,
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

impl Key {
    pub fn new() -> Self {
        Self(Rc::new(KeyPair::generate_ecdsa_p256().unwrap()))
    }

    fn public(&self) -> Vec<u8> {
        self.0.public_key_der().unwrap().as_bytes().to_vec()
    }

    fn id(&self) -> [u8; 32] {
        Digest::of(&self.public()).0
    }

    fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).unwrap().as_bytes().to_vec()
    }
}

impl Sigstore {
    pub fn new() -> Self {
        Self { authority: Key::new(), certificate_log: Key::new(), log: Key::new(), logs_at: SIGNED_AT }
    }

    pub fn trusted_root(&self) -> Value {
        let always = json!({"start": "2020-01-01T00:00:00Z"});
        let log = |key: &Key| {
            let public =
                json!({"rawBytes": base64(key.public()), "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": always});
            json!([{"baseUrl": "https://log.test", "hashAlgorithm": "SHA2_256", "publicKey": public, "logId": {"keyId": base64(key.id())}}])
        };
        let root =
            self.signed(&unsigned(&self.authority, &[extension(BASIC_CONSTRAINTS, &sequence(&[der(1, &[255])]))]));
        let chain = json!({"certificates": [{"rawBytes": base64(root)}]});
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{"subject": {}, "uri": "https://ca.test", "certChain": chain, "validFor": always}],
            "tlogs": log(&self.log),
            "ctlogs": log(&self.certificate_log),
        })
    }

    /// A bundle in which a workflow of the repository vouches for the subject.
    pub fn attest(&self, repository: &str, subject: &Value) -> Value {
        self.attest_as(&Key::new(), None, repository, subject)
    }

    /// The certificate is for `owner`, even if an impostor signs.
    pub fn attest_as(&self, owner: &Key, impostor: Option<&Key>, repository: &str, subject: &Value) -> Value {
        let (kind, predicate) = ("https://in-toto.io/Statement/v1", "https://slsa.dev/provenance/v1");
        let payload = json!({"_type": kind, "subject": [subject], "predicateType": predicate}).to_string();
        let message = format!("DSSEv1 {} {PAYLOAD_TYPE} {} {payload}", PAYLOAD_TYPE.len(), payload.len());
        let signature = base64(impostor.unwrap_or(owner).sign(message.as_bytes()));
        let certificate = base64(self.certificate(owner, repository));
        let lines = Vec::from_iter(certificate.as_bytes().chunks(64).map(String::from_utf8_lossy)).join("\n");
        let pem = format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n");
        let hash = json!({"algorithm": "sha256", "value": Digest::of(payload.as_bytes()).hex()});
        let signatures = json!([{"signature": signature, "verifier": base64(pem)}]);
        let spec = json!({"envelopeHash": hash, "payloadHash": hash, "signatures": signatures});
        let entry = self.entry(&json!({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec}).to_string());
        json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {"certificate": {"rawBytes": certificate}, "tlogEntries": [entry]},
            "dsseEnvelope": {"payload": base64(payload), "payloadType": PAYLOAD_TYPE, "signatures": [{"sig": signature}]},
        })
    }

    /// The second leaf of a log of two.
    fn entry(&self, body: &str) -> Value {
        let leaf = |bytes: &[u8]| Digest::of(&[&[0], bytes].concat()).0;
        let (first, id, time) = (leaf(b"an earlier entry"), self.log.id(), self.logs_at);
        let root = base64(Digest::of(&[&[1], &first[..], &leaf(body.as_bytes())].concat()).0);
        let note = format!("log.test - 1\n2\n{root}\n");
        let checkpoint =
            format!("{note}\n— log.test {}\n", base64([&id[..4], &self.log.sign(note.as_bytes())].concat()));
        let (body, log) = (base64(body), hex::encode(id));
        let promise = format!(r#"{{"body":"{body}","integratedTime":{time},"logID":"{log}","logIndex":1}}"#);
        json!({
            "logIndex": "1",
            "logId": {"keyId": base64(id)},
            "kindVersion": {"kind": "dsse", "version": "0.0.1"},
            "integratedTime": time.to_string(),
            "inclusionPromise": {"signedEntryTimestamp": base64(self.log.sign(promise.as_bytes()))},
            "inclusionProof": {
                "logIndex": "1", "treeSize": "2", "rootHash": root, "hashes": [base64(first)],
                "checkpoint": {"envelope": checkpoint},
            },
            "canonicalizedBody": body,
        })
    }

    fn certificate(&self, owner: &Key, repository: &str) -> Vec<u8> {
        let workflow = der(0x86, b"https://github.com/anyone/workflows/.github/workflows/publish.yml@refs/heads/main");
        let mut extensions = vec![
            extension(EXTENDED_KEY_USAGE, &sequence(&[identifier(CODE_SIGNING)])),
            extension(ALTERNATIVE_NAME, &sequence(&[workflow])),
            extension(SOURCE_REPOSITORY, &der(0x0c, repository.as_bytes())),
        ];
        // RFC 6962: the log signs the certificate as it is without the log's own timestamp.
        let (time, draft) = ((SIGNED_AT * 1000).to_be_bytes(), with_length(&unsigned(owner, &extensions)));
        let logged = [&[0, 0][..], &time, &[0, 1], &self.authority.id(), &[0], &draft, &[0, 0]].concat();
        let signature = with_length(&self.certificate_log.sign(&logged));
        let timestamp = [&[0][..], &self.certificate_log.id(), &time, &[0, 0, 4, 3], &signature].concat();
        extensions.push(extension(CERTIFICATE_TIMESTAMPS, &der(4, &with_length(&with_length(&timestamp)))));
        self.signed(&unsigned(owner, &extensions))
    }

    fn signed(&self, unsigned: &[u8]) -> Vec<u8> {
        let signature = der(3, &[vec![0], self.authority.sign(unsigned)].concat());
        sequence(&[unsigned.to_vec(), sequence(&[identifier(ECDSA_WITH_SHA256)]), signature])
    }
}

fn unsigned(owner: &Key, extensions: &[Vec<u8>]) -> Vec<u8> {
    let (version, serial) = (der(0xa0, &der(2, &[2])), der(2, &[1]));
    let name = sequence(&[der(0x31, &sequence(&[identifier(COMMON_NAME), der(0x0c, b"test")]))]);
    let validity = sequence(&[der(0x17, b"260101000000Z"), der(0x17, b"260101001000Z")]);
    let (algorithm, extensions) = (sequence(&[identifier(ECDSA_WITH_SHA256)]), der(0xa3, &sequence(extensions)));
    sequence(&[version, serial, algorithm, name.clone(), validity, name, owner.public(), extensions])
}

fn extension(id: &str, value: &[u8]) -> Vec<u8> {
    sequence(&[identifier(id), der(4, value)])
}

fn identifier(digits: &str) -> Vec<u8> {
    der(6, &hex::decode(digits).unwrap())
}

fn sequence(items: &[Vec<u8>]) -> Vec<u8> {
    der(0x30, &items.concat())
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    match u8::try_from(content.len()) {
        Ok(length @ ..128) => [&[tag, length], content].concat(),
        Ok(length) => [&[tag, 0x81, length], content].concat(),
        Err(_) => [vec![tag, 0x82], with_length(content)].concat(),
    }
}

fn with_length(content: &[u8]) -> Vec<u8> {
    [&u16::try_from(content.len()).unwrap().to_be_bytes(), content].concat()
}
