//! When a registry tells one job to wait, the others wait too, so that a long lock file spends no attempts on it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::model::{Moment, ScanError};

/// By the registry's name.
#[derive(Default)]
pub struct Pauses(Mutex<HashMap<String, Pause>>);

#[derive(Default)]
struct Pause {
    until: Moment,
    message: String,
    /// Nothing has been served since it began. Another would only put off the news that the registry is down.
    was_in_vain: bool,
}

impl Pause {
    fn check(&self) -> Result<(), ScanError> {
        match self.until > Moment::now() {
            true => Err(ScanError::Postponed { message: self.message.clone(), until: self.until }),
            false => Ok(()),
        }
    }
}

impl Pauses {
    /// The job that starts a pause pays an attempt for it, so none can do that forever.
    pub async fn around<T>(
        &self,
        registry: &str,
        longest: Duration,
        work: impl Future<Output = Result<T, ScanError>>,
    ) -> Result<T, ScanError> {
        self.0.lock().unwrap().get(registry).map_or(Ok(()), Pause::check)?;
        let outcome = work.await;
        let mut pauses = self.0.lock().unwrap();
        let pause = pauses.entry(registry.to_owned()).or_default();
        match &outcome {
            Ok(_) => pause.was_in_vain = false,
            Err(ScanError::Upstream { message, retry_after: Some(wait) }) => {
                pause.check()?;
                if !pause.was_in_vain {
                    *pause = Pause {
                        until: Moment::now() + longest.min(*wait),
                        message: message.clone(),
                        was_in_vain: true,
                    };
                }
            }
            Err(_) => {}
        }
        outcome
    }
}
