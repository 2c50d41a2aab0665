//! One blob on its way from a registry.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::{Method, Response};
use tokio::sync::mpsc::{self, Receiver};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;

use super::Repository;
use crate::http;
use crate::model::{Digest, ScanError};

/// Servers hang up on a reader that stalls, some of them after 20 s.
const LONGEST_HEAD_START: Duration = Duration::from_secs(15);
const CHUNKS_AHEAD: usize = 4;

/// For all jobs together, since each holds a connection.
static HEAD_STARTS: Semaphore = Semaphore::const_new(16);

pub type Chunks = Receiver<Result<Bytes, ScanError>>;

pub struct BlobDownload {
    repository: Arc<Repository>,
    digest: Digest,
    head_start: Mutex<Option<HeadStart>>,
}

/// A request that was sent before anyone could read its answer. Dropping it hangs up.
struct HeadStart {
    response: JoinSet<Result<Response, ScanError>>,
    since: Instant,
    _place: SemaphorePermit<'static>,
}

impl BlobDownload {
    pub(super) fn new(repository: Arc<Repository>, digest: Digest) -> Self {
        Self { repository, digest, head_start: Mutex::default() }
    }

    /// Lets the round trips for many blobs overlap, however few sandboxes there are.
    pub fn ask_ahead(&self) {
        let mut head_start = self.head_start.lock().unwrap();
        if head_start.is_none()
            && let Ok(place) = HEAD_STARTS.try_acquire()
        {
            let mut response = JoinSet::new();
            response.spawn(self.repository.clone().blob(self.digest));
            *head_start = Some(HeadStart { response, since: Instant::now(), _place: place });
        }
    }

    pub async fn start(&self) -> Result<Chunks, ScanError> {
        let head_start = self.head_start.lock().unwrap().take();
        let answered = match head_start.filter(|early| early.since.elapsed() < LONGEST_HEAD_START) {
            Some(mut early) => early.response.join_next().await.and_then(Result::ok),
            None => None,
        };
        match answered {
            Some(response) => response.map(chunks_of),
            None => self.repository.clone().blob(self.digest).await.map(chunks_of),
        }
    }
}

impl Repository {
    async fn blob(self: Arc<Self>, digest: Digest) -> Result<Response, ScanError> {
        self.ask(Method::GET, &self.url(&format!("blobs/{digest}")), "*/*", "blob", ScanError::Input).await
    }
}

/// Keeps a little ahead of whoever reads it, and stops when they do.
fn chunks_of(mut response: Response) -> Chunks {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    tokio::spawn(async move {
        while let Some(chunk) = http::chunk(&mut response).await.transpose() {
            let is_last = chunk.is_err();
            if sender.send(chunk).await.is_err() || is_last {
                break;
            }
        }
    });
    chunks
}
