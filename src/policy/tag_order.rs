//! Which of two versions of an image is the later one.

use crate::model::Moment;

/// Time decides. Reproducible builds all claim the same time, and there the tags do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recency(Moment, Option<TagOrder>);

impl Recency {
    pub fn of(time: Moment, tags: &[String]) -> Self {
        Self(time, tags.iter().map(|tag| TagOrder::of(tag)).max())
    }
}

/// Sorts tags as people count: `1.9`, `v1.10-rc1`, `1.10`, `1.10.1`, `latest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagOrder {
    is_latest: bool,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Word(Vec<u8>),
    End,
    Number(u128),
}

impl TagOrder {
    pub fn of(tag: &str) -> Self {
        let runs = tag
            .split(['.', '-', '_', ':', '/'])
            .flat_map(|part| part.as_bytes().chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()));
        let pieces = runs.filter(|run| !run.eq_ignore_ascii_case(b"v")).map(|run| {
            String::from_utf8_lossy(run).parse().map_or_else(|_| Piece::Word(run.to_ascii_lowercase()), Piece::Number)
        });
        Self { is_latest: tag == "latest", pieces: pieces.chain([Piece::End]).collect() }
    }
}
