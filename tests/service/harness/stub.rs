//! A network scanner that answers as the test says, and when it says.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use tidewaiter::model::{Code, Detail, Finding, ScanError, Severity};
use tidewaiter::scanner::Yield;
use tidewaiter::scanner::network::{Lookup, Question};
use tokio::sync::watch;

type Script = Box<dyn Fn(usize) -> Result<(), ScanError> + Send + Sync>;

pub struct Stub {
    name: &'static str,
    script: Script,
    calls: AtomicUsize,
    is_stalled: watch::Sender<bool>,
}

impl Stub {
    /// `script` gets the number of the call, from 1. Where it gives no error, the answer is one medium finding.
    pub fn new(
        name: &'static str,
        script: impl Fn(usize) -> Result<(), ScanError> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { name, script: Box::new(script), calls: 0.into(), is_stalled: watch::Sender::new(false) })
    }

    pub fn answering(name: &'static str) -> Arc<Self> {
        Self::new(name, |_| Ok(()))
    }

    pub fn stalled(name: &'static str) -> Arc<Self> {
        let stub = Self::answering(name);
        stub.is_stalled.send_replace(true);
        stub
    }

    pub fn release(&self) {
        self.is_stalled.send_replace(false);
    }

    pub fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }
}

impl Lookup for Stub {
    fn name(&self) -> &str {
        self.name
    }

    fn ask<'a>(&'a self, _: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        Box::pin(async {
            let number = self.calls.fetch_add(1, SeqCst) + 1;
            self.is_stalled.subscribe().wait_for(|is_stalled| !is_stalled).await.unwrap();
            (self.script)(number)?;
            let finding = Finding {
                code: Code::MalwareSignal,
                rule: self.name.to_owned(),
                title: "Suspect".to_owned(),
                advice: String::new(),
                severity: Severity::Medium,
                package: None,
                detail: Detail::None,
                locations: Vec::new(),
            };
            Ok(Yield { findings: vec![finding], ..Yield::default() })
        })
    }
}
