//! The keys that an operator may supply, and that are otherwise made in the data directory.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Setup;
use crate::config::Webhook;
use crate::host::{self, DataDir};

const SHORTEST_SECRET: usize = 16;

/// Finding one touches nothing; reading it may make its file.
pub enum Secret {
    Supplied(String),
    Kept(&'static str),
}

impl Setup {
    pub fn identity_key(&self) -> Result<Secret> {
        Secret::find(Some("TIDEWAITER_IDENTITY_KEY"), self.config.identity_key_file.as_deref(), DataDir::IDENTITY_KEY)
    }

    pub fn api_token(&self) -> Result<Secret> {
        Secret::find(Some("TIDEWAITER_TOKEN"), self.config.server.token_file.as_deref(), DataDir::API_TOKEN)
    }
}

impl Secret {
    pub fn of_webhook(webhook: &Webhook) -> Result<Self> {
        Self::find(None, webhook.secret_file.as_deref(), DataDir::WEBHOOK_KEY)
    }

    fn find(variable: Option<&str>, file: Option<&Path>, kept_as: &'static str) -> Result<Self> {
        let (text, origin) = match (variable.and_then(|name| Some((std::env::var(name).ok()?, name))), file) {
            (Some((text, name)), _) if !text.is_empty() => (text, name.to_owned()),
            (_, Some(file)) => (host::read_text(file)?, file.display().to_string()),
            _ => return Ok(Self::Kept(kept_as)),
        };
        ensure!(
            text.trim().len() >= SHORTEST_SECRET,
            "the secret in {origin} must be at least {SHORTEST_SECRET} characters long"
        );
        Ok(Self::Supplied(text.trim().to_owned()))
    }

    pub fn read(self, data_dir: &DataDir) -> Result<String> {
        match self {
            Self::Supplied(secret) => Ok(secret),
            Self::Kept(name) => data_dir.key(name),
        }
    }
}
