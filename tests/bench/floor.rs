//! Times what no scan of these blobs can avoid: hashing each, and decompressing it with the scanner's own decoders.
//!
//! It prints the seconds that this takes at the least on this machine's cores. `tests/bench/shapes` runs it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::time::Instant;

use tidewaiter::model::DigestWriter;
use tidewaiter::unpack::Format;

const BUFFER: usize = 128 << 10;

fn main() -> io::Result<()> {
    let (mut all_work, mut longest_step) = (0.0, 0.0_f64);
    for blob in std::env::args_os().skip(1) {
        for step in [hash, decompress] {
            let started = Instant::now();
            step(BufReader::with_capacity(BUFFER, File::open(&blob)?))?;
            let seconds = started.elapsed().as_secs_f64();
            (all_work, longest_step) = (all_work + seconds, longest_step.max(seconds));
        }
    }
    // One stream cannot be spread over cores.
    println!("{}", longest_step.max(all_work / tidewaiter::host::cores() as f64));
    Ok(())
}

fn hash(mut blob: BufReader<File>) -> io::Result<()> {
    let mut hasher = DigestWriter::default();
    io::copy(&mut blob, &mut hasher)?;
    std::hint::black_box(hasher.finish());
    Ok(())
}

fn decompress(mut blob: BufReader<File>) -> io::Result<()> {
    if let Format::Compressed(codec) = Format::of(blob.fill_buf()?) {
        let (mut content, mut buffer) = (codec.decoder(blob)?, vec![0; BUFFER]);
        while content.read(&mut buffer)? > 0 {}
    }
    Ok(())
}
