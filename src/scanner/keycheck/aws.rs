//! `GetCallerIdentity`, which needs no permission, under Signature Version 4.

use hmac::{Hmac, KeyInit, Mac};
use reqwest::RequestBuilder;
use reqwest::header::AUTHORIZATION;
use sha2::Sha256;
use url::Url;

use crate::http::{Reply, host_of};
use crate::model::Digest;

/// The query is in canonical form already.
pub const ADDRESS: &str = "https://sts.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15";
const SIGNED_HEADERS: &str = "host;x-amz-date";

pub fn sign(request: RequestBuilder, url: &Url, id: &str, secret: &str) -> RequestBuilder {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    request.header(AUTHORIZATION, authorization(url, &time, id, secret)).header("x-amz-date", time)
}

fn authorization(url: &Url, time: &str, id: &str, secret: &str) -> String {
    let scope = format!("{}/us-east-1/sts/aws4_request", &time[..8]);
    let headers = format!("host:{}\nx-amz-date:{time}\n", host_of(url));
    let query = url.query().unwrap_or_default();
    let request = ["GET", url.path(), query, &headers, SIGNED_HEADERS, &Digest::of(b"").hex()].join("\n");
    let message = ["AWS4-HMAC-SHA256", time, &scope, &Digest::of(request.as_bytes()).hex()].join("\n");
    let signature = hex::encode(scope.split('/').chain([&*message]).fold(format!("AWS4{secret}").into_bytes(), hmac));
    format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={SIGNED_HEADERS}, Signature={signature}")
}

fn hmac(key: Vec<u8>, text: &str) -> Vec<u8> {
    let hmac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    hmac.chain_update(text).finalize().into_bytes().to_vec()
}

pub fn is_unknown_id(reply: &Reply) -> bool {
    reply.says("InvalidClientTokenId")
}

/// A clock that is off gets the same code, which says nothing about the key.
pub fn is_wrong_signature(reply: &Reply) -> bool {
    reply.says("SignatureDoesNotMatch") && !reply.says("Signature expired") && !reply.says("not yet current")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_the_one_that_botocore_makes() {
        let header = authorization(&ADDRESS.parse().unwrap(), "20300102T030405Z", "an-id", "a secret");
        assert!(header.starts_with("AWS4-HMAC-SHA256 Credential=an-id/20300102/us-east-1/sts/aws4_request, "));
        assert!(
            header.ends_with("Signature=74fd77eac306cdea0b1f783a3643c7091cfbe640e2dd9d06e9febe3d471cc724"),
            "{header}"
        );
    }
}
