//! Reads and writes the sealed rows, and keeps the queues and counters in step with them.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Audited, Trial};
use crate::experiment::{
    Experiment, Fault, Image, ImageState, Member, MemberState, QueryPlan, Reason, Scan, Sealed, Seat, Survey,
};
use crate::model::{Digest, JobId};
use crate::store::tables::experiments::{
    IMAGE_QUEUE, IMAGES, MEMBER_QUEUE, MEMBERS, QUERY_PLANS, SCANS, SURVEYS, SealedTable,
};
use crate::store::{Key, Reader, Span, Transaction};

pub trait Record: Clone + Serialize + DeserializeOwned {
    type Key: Key;
    const TABLE: SealedTable<Self::Key, Self>;

    fn key(&self) -> Self::Key;
}

macro_rules! records {
    ($($kind:ty: $table:ident by |$row:ident| -> $key:ty $key_of_row:block)+) => {$(
        impl Record for $kind {
            type Key = $key;
            const TABLE: SealedTable<$key, Self> = $table;

            fn key(&self) -> $key {
                let $row = self;
                $key_of_row
            }
        }
    )+};
}

records! {
    QueryPlan: QUERY_PLANS by |plan| -> u64 { plan.query.into() }
    Member: MEMBERS by |member| -> Seat { member.seat }
    Survey: SURVEYS by |survey| -> String { survey.repository.to_string() }
    Image: IMAGES by |image| -> Digest { Image::key_of(&image.repository, image.candidate.digest) }
    Scan: SCANS by |scan| -> JobId { scan.job }
}

fn changed<R: Record>(how: &str) -> Fault {
    Reason::EvidenceChanged.because(format!("a row of the table `{}` {how}", R::TABLE.name))
}

fn open<R: Record>(sealed: Sealed<R>, experiment: &Experiment) -> Result<R> {
    Ok(sealed.open(experiment).ok_or_else(|| changed::<R>("does not match its hash"))?)
}

pub fn find<R: Record>(data: &impl Reader, experiment: &Experiment, key: R::Key) -> Result<Option<R>> {
    data.get(R::TABLE, &(experiment.id, key))?.map(|sealed| open(sealed, experiment)).transpose()
}

pub fn get<R: Record>(data: &impl Reader, experiment: &Experiment, key: R::Key) -> Result<R> {
    Ok(find(data, experiment, key)?.ok_or_else(|| changed::<R>("is missing"))?)
}

/// In the order of their keys.
pub fn all<R: Record>(data: &impl Reader, experiment: &Experiment) -> Result<Vec<R>> {
    data.all(R::TABLE, &Span::under(&experiment.id))?.into_iter().map(|sealed| open(sealed, experiment)).collect()
}

pub fn put<R: Record>(data: &Transaction, experiment: &Experiment, record: R) -> Result<()> {
    data.put(R::TABLE, &(experiment.id, record.key()), &Sealed::new(experiment, record))
}

impl Trial<'_> {
    pub fn find<R: Record>(&self, key: R::Key) -> Result<Option<R>> {
        find(self.books.data, &self.experiment, key)
    }

    pub fn get<R: Record>(&self, key: R::Key) -> Result<R> {
        get(self.books.data, &self.experiment, key)
    }

    pub fn put(&self, record: impl Record) -> Result<()> {
        put(self.books.data, &self.experiment, record)
    }

    pub fn save_member(&self, member: Member) -> Result<()> {
        let (data, id, seat) = (self.books.data, self.experiment.id, member.seat);
        if let Some(MemberState::Pending { due }) = self.find::<Member>(seat)?.map(|before| before.state) {
            data.remove(MEMBER_QUEUE, &(id, due, seat))?;
        }
        if let MemberState::Pending { due } = member.state {
            data.put(MEMBER_QUEUE, &(id, due, seat), &seat)?;
        }
        self.put(member)
    }

    pub fn save_image(&mut self, image: Image) -> Result<()> {
        if let Some(before) = self.find(image.key())? {
            self.index_image(&before, false)?;
        }
        self.index_image(&image, true)?;
        self.put(image)
    }

    fn index_image(&mut self, image: &Image, is_present: bool) -> Result<()> {
        self.experiment.waves.count(image, if is_present { 1 } else { -1 });
        let ImageState::Pending { due } = image.state else { return Ok(()) };
        let place = ((self.experiment.id, image.wave() as u64), due, image.turn());
        self.books.data.set(IMAGE_QUEUE, &place, is_present.then_some(&image.key()))
    }

    /// Freezes the selection, or opens it, and ties every row to that.
    pub fn reseal(&mut self, rows: Audited, selection: Option<Digest>) -> Result<()> {
        self.experiment.selection = selection;
        let Audited { plans, members, surveys, images, scans, .. } = rows;
        plans.into_iter().try_for_each(|row| self.put(row))?;
        members.into_iter().try_for_each(|row| self.put(row))?;
        surveys.into_iter().try_for_each(|row| self.put(row))?;
        images.into_iter().try_for_each(|row| self.put(row))?;
        scans.into_iter().try_for_each(|row| self.put(row))
    }
}
