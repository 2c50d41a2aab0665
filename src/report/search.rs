//! Finds findings and packages by any part of a name or a path, in either letter case.

use std::sync::OnceLock;

use memchr::memmem::Finder;

use super::timeline::Thread;
use super::{FindingView, LocationView, PackageView};

pub trait Searchable {
    fn words(&self) -> impl Iterator<Item = &String>;
}

/// The words of one list, end to end. Going through a million separate strings would be slow, so it is kept.
#[derive(Default)]
pub struct Haystack(OnceLock<(Vec<u8>, Vec<usize>)>);

impl Haystack {
    /// The things that have the text. They must be the same at every call.
    pub fn search<'a, T: Searchable>(&self, things: &'a [T], text: &str) -> Vec<&'a T> {
        if text.is_empty() {
            return things.iter().collect();
        }
        let (words, bounds) = self.0.get_or_init(|| {
            let (mut words, mut bounds) = (Vec::new(), vec![0]);
            for thing in things {
                for word in thing.words() {
                    words.extend_from_slice(word.as_bytes());
                    words.push(0);
                }
                bounds.push(words.len());
            }
            words.make_ascii_lowercase();
            (words, bounds)
        });
        let text = text.to_ascii_lowercase();
        let finder = Finder::new(&text);
        let has_text = |ends: &[usize]| finder.find(&words[ends[0]..ends[1]]).is_some();
        things.iter().zip(bounds.windows(2)).filter(|(_, ends)| has_text(ends)).map(|(thing, _)| thing).collect()
    }
}

fn paths(places: &[LocationView]) -> impl Iterator<Item = &String> {
    places.chunk_by(|one, next| one.path == next.path).map(|in_one_file| &in_one_file[0].path)
}

impl Searchable for FindingView {
    fn words(&self) -> impl Iterator<Item = &String> {
        let names = [&self.id, &self.title].into_iter().chain(self.names());
        names.chain(self.package.iter().map(|package| &package.purl)).chain(paths(&self.locations))
    }
}

impl Searchable for PackageView {
    fn words(&self) -> impl Iterator<Item = &String> {
        [&self.name, &self.purl].into_iter().chain(&self.license).chain(paths(&self.locations))
    }
}

impl Searchable for Thread {
    fn words(&self) -> impl Iterator<Item = &String> {
        self.finding.words()
    }
}
