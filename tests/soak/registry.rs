//! A registry of images and npm packages that drops, stalls and lies when told to.
//!
//! It writes HTTP by hand, since no server library sends a wrong length.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use tidewaiter::model::Digest;

use super::schedule::Trick;
use crate::service::harness::clean;
use crate::support::images::Image;

/// Some stalls end before a client gives up, and some after.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Registry {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By their path. A blob's is `/blobs/DIGEST`, whatever the repository.
    pub files: HashMap<String, Vec<u8>>,
    /// Each is played on the next request that it suits.
    pub armed: VecDeque<(Trick, Rng)>,
    pub played: Vec<Trick>,
    /// The path of each request.
    pub asked: Vec<String>,
    /// A request that was dropped may be dropped again, until its attempts are used up.
    grudges: HashMap<String, u8>,
}

struct Answer {
    status: u16,
    body: Vec<u8>,
    digest: Digest,
    length: Option<usize>,
    /// Halfway through the body.
    pause: Duration,
    /// How many bytes are sent, the head's included.
    reach: usize,
}

impl Registry {
    pub fn start() -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        let (address, alive) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = alive.upgrade() else { return };
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        let registry = Self { address, state };
        registry.put_blobs(&decoy());
        registry
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn put(&self, path: String, bytes: impl Into<Vec<u8>>) {
        self.state().files.insert(path, bytes.into());
    }

    pub fn put_image(&self, repository: &str, tag: &str, image: &Image) {
        self.put_blobs(image);
        for version in [tag.to_owned(), image.digest().to_string()] {
            self.put(format!("/v2/{repository}/manifests/{version}"), image.manifest().to_string());
        }
    }

    fn put_blobs(&self, image: &Image) {
        image.blobs.iter().for_each(|(digest, blob)| self.put(format!("/blobs/{digest}"), blob.clone()));
    }

    pub fn behave(&self) {
        let mut state = self.state();
        state.armed.clear();
        state.grudges.clear();
    }
}

/// What a lie passes off as the image that was asked for. It has nothing to find.
fn decoy() -> Image {
    Image::new(&[clean(0)])
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let request = lines.take_while(|line| !line.is_empty()).collect::<String>();
    let [method, path, ..] = request.split([' ', '?']).collect::<Vec<_>>()[..] else { return Ok(()) };
    let path = &path[path.find("/blobs/").unwrap_or(0)..];
    let Answer { status, body, digest, length, pause, reach } = state.lock().unwrap().answer(path, method == "GET");
    let length = length.map(|length| format!("content-length: {length}\r\n")).unwrap_or_default();
    let head = format!("HTTP/1.1 {status} \r\nconnection: close\r\ndocker-content-digest: {digest}\r\n{length}\r\n");
    let body = if method == "GET" { body } else { Vec::new() };
    let whole = [head.as_bytes(), &body].concat();
    let sent = &whole[..reach.min(whole.len())];
    let (first, rest) = sent.split_at(sent.len().min(head.len() + body.len() / 2));
    stream.write_all(first)?;
    std::thread::sleep(pause);
    stream.write_all(rest)
}

impl State {
    fn answer(&mut self, path: &str, wants_body: bool) -> Answer {
        self.asked.push(path.to_owned());
        let (status, body) = self.files.get(path).map_or((404, Vec::new()), |body| (200, body.clone()));
        let (digest, length) = (Digest::of(&body), Some(body.len()));
        let mut answer = Answer { status, body, digest, length, pause: Duration::ZERO, reach: usize::MAX };
        if let Some(left @ 1..) = self.grudges.get_mut(path) {
            *left -= 1;
            answer.reach = 0;
        } else if let Some(place) = self.armed.iter().position(|(trick, _)| wants_body && suits(*trick, path)) {
            let (trick, mut random) = self.armed.remove(place).unwrap();
            if trick == Trick::Drop {
                self.grudges.insert(path.to_owned(), random.u8(..3));
            }
            answer.play(trick, path, &mut random);
            self.played.push(trick);
        }
        answer
    }
}

/// A lie is told only where a checksum can give it away. A wrong list of versions is just another truth.
fn suits(trick: Trick, path: &str) -> bool {
    let is_content = path.starts_with("/blobs/") || path.ends_with(".tgz");
    match trick {
        Trick::Drop => true,
        Trick::Stall | Trick::WrongBytes | Trick::WrongLength => is_content,
        Trick::WrongManifest => path.contains("/manifests/"),
    }
}

impl Answer {
    fn play(&mut self, trick: Trick, path: &str, random: &mut Rng) {
        let (size, variant) = (self.body.len().max(1), random.u8(..3));
        match (trick, variant) {
            (Trick::Drop, 0) => self.status = 503,
            (Trick::Drop, 1) => self.reach = 0,
            (Trick::Drop, _) => self.reach = random.usize(..size),
            (Trick::Stall, _) => self.pause = CLIENT_TIMEOUT.mul_f64(0.2 + 1.3 * random.f64()),
            (Trick::WrongBytes, 0) => self.replace_body(clean(0)),
            (Trick::WrongBytes, _) => self.hide_secrets(),
            (Trick::WrongLength, 0) => self.replace_body([self.body.as_slice(), &[0; 512]].concat()),
            (Trick::WrongLength, 1) => self.length = Some(random.usize(..size)),
            (Trick::WrongLength, _) => {
                self.body.truncate(random.usize(..size));
                self.length = random.bool().then_some(size);
            }
            (Trick::WrongManifest, 0) => self.replace_body(self.body[..size / 2].to_vec()),
            (Trick::WrongManifest, _) => {
                self.replace_body(decoy().manifest().to_string().into());
                // Under a tag, a manifest with its own digest would be no lie, but a new push.
                if path.contains("sha256:") {
                    self.digest = Digest::of(&self.body);
                }
            }
        }
    }

    fn replace_body(&mut self, body: Vec<u8>) {
        (self.length, self.body) = (Some(body.len()), body);
    }

    /// The worst lie: as long and as well formed as the truth, and clean. Packed bytes just get one bit wrong.
    fn hide_secrets(&mut self) {
        let mut places: Vec<_> = memchr::memmem::find_iter(&self.body, "ghp_").collect();
        if places.is_empty() {
            places.push(self.body.len() / 2);
        }
        places.into_iter().for_each(|place| self.body[place] ^= 1);
    }
}
