//! What a worker would send about a blob with nothing in it. A blob is named by its content.

use std::time::Duration;

use tidewaiter::model::{
    Digest, Input, Invocation, Job, Moment, Outcome, Part, ResultId, ReuseKey, Role, Run, ScanResult, Source, Subject,
};
use tidewaiter::queue::{Ending, Record};

fn input(blob: &str) -> Input {
    Input { digest: Some(Digest::of(blob.as_bytes())), role: Role::Archive }
}

pub fn key(blob: &str, fingerprint: &str) -> ReuseKey {
    ReuseKey {
        scanner: "secrets".to_owned(),
        fingerprint: Digest::of(fingerprint.as_bytes()),
        input: Some(input(blob)),
    }
}

pub fn reused(key: ReuseKey, result: ResultId) -> Record {
    let (source, outcome, result) = (Source::Reused, Outcome::Ok, Some(result));
    let row = Invocation { key, source, outcome, result, attempts: 0, not_before: Moment(0), last_error: None };
    Record { rows: vec![row], ..Record::default() }
}

pub fn ran(job: &Job, key: ReuseKey) -> Record {
    let id = ResultId::new(Moment::now(), fastrand::u64(..));
    let mut record = reused(key.clone(), id);
    record.rows[0].source = Source::Ran;
    let run = Run { id, key, job: job.id, duration: Duration::ZERO, input_bytes: 1, outline: None };
    let (findings, inventory, key_checks, gaps) = Default::default();
    record.results.push(ScanResult { run, findings, inventory, key_checks, gaps });
    record
}

pub fn scanned(blob: &str) -> Ending {
    let mut subject = Subject::default();
    subject.parts.push(Part { input: input(blob), size: 1, position: None, name: blob.to_owned() });
    Ending::Scanned(Subject { digest: input(blob).digest, ..subject })
}
