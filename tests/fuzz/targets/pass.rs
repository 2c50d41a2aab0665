//! Both ends of a pass, with files in memory where the child's pipes would be.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::FileExt;

use futures_util::FutureExt;
use tidewaiter::model::{Input, Limits, Part, Position, Role};
use tidewaiter::policy::installed::{Listing, installed};
use tidewaiter::sandbox::{Child, Outbox, Silence, listen};
use tidewaiter::scanner::{INVENTORY, Pass, PassOutput, Passes, built_in_names, secrets};

pub fn file_of(bytes: &[u8]) -> File {
    let file = File::from(rustix::fs::memfd_create("fuzz", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    file.write_all_at(bytes, 0).unwrap();
    file
}

/// Low limits keep a decompression bomb from looking like a hang.
pub fn limits() -> Limits {
    Limits { max_expanded_gb: 1, max_expansion_ratio: 10, expansion_allowance_mb: 1, ..Limits::default() }
}

fn plan(scanners: Vec<String>, role: Role, size: usize) -> (Passes, Pass) {
    let passes = Passes::new(limits(), 1, "key");
    let pass = passes.plan(scanners, role, size as u64, None);
    (passes, pass)
}

fn names(scanners: &str) -> Vec<String> {
    scanners.split(',').map(str::to_owned).collect()
}

/// All that a child would say about the blob.
pub fn answers(blob: &[u8], role: Role, scanners: &str) -> Vec<u8> {
    let (_, pass) = plan(names(scanners), role, blob.len());
    let (mut output, mut said) = (file_of(b""), Vec::new());
    let outbox = Outbox::new(output.try_clone().unwrap());
    pass.inspect(secrets::matcher(), Child { input: file_of(blob), file: file_of(b""), outbox: &outbox });
    output.rewind().and_then(|()| output.read_to_end(&mut said)).unwrap();
    said
}

pub fn scan(blob: &[u8], role: Role, scanners: &str) {
    if let Err(Silence::Said(complaint)) = hear(&answers(blob, role, scanners), names(scanners)) {
        panic!("an honest child was not believed: {complaint}");
    }
}

/// The input is all that a child said, and then also the body of one message, whose length need not be guessed.
pub fn protocol(input: &[u8]) {
    let framed = [&(input.len() as u32).to_le_bytes(), input].concat();
    for said in [input, &framed] {
        let _ = hear(said, built_in_names().map(str::to_owned).collect());
    }
}

/// Reads a child's answers, and stacks them as an image that has this layer twice.
fn hear(said: &[u8], scanners: Vec<String>) -> Result<(), Silence> {
    let (passes, pass) = plan(scanners.clone(), Role::Layer, 0);
    let mut output = PassOutput::new(&pass);
    let outcome = listen(said, |answer| passes.receive(answer, &mut output)).now_or_never().unwrap();
    let outline = output.take_outline();
    let yields: Vec<_> = scanners.iter().map(|scanner| output.take(scanner)).collect();
    let parts = [1, 2].map(|position| Part {
        input: Input { digest: None, role: Role::Layer },
        size: 0,
        position: Some(Position(position)),
        name: INVENTORY.to_owned(),
    });
    let listings = parts.each_ref().map(|part| Listing {
        part,
        inventories: yields.iter().map(|found| &found.inventory).collect(),
        outline: outline.as_ref(),
    });
    installed(&listings);
    outcome
}
