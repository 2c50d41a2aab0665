//! From surveys to images: ranks, the ceiling, replacements, and the frozen selection.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Trial, records};
use crate::experiment::{
    Conflict, Image, Member, MemberState, Phase, Pick, QueryPlan, Reason, Shortage, Survey, deep_probes, selection_hash,
};
use crate::model::{Candidate, Digest, Order, Repository, Version};
use crate::policy::selector;
use crate::store::tables::experiments::IMAGES;
use crate::store::tables::{ARTIFACT_JOBS, JOBS, SUBJECTS};
use crate::store::{Reader, Span};

impl Trial<'_> {
    /// Ends a member whose repository has been surveyed.
    pub fn pick_images(&mut self, mut member: Member) -> Result<()> {
        let survey = self.survey_without_conflicts(&member.found.repository)?;
        let newest = member.newest.map(|key| self.get::<Image>(key)).transpose()?;
        let picks =
            survey.picks(member.seat, newest.as_ref().map(|image| &image.candidate), self.experiment.design.depth);
        let images = self.add_picks(&survey.repository, picks)?;
        if !member.is_deep {
            member.newest = images.first().copied();
            member.versions = (selector::distinct(survey.eligible()).len(), survey.listed);
        }
        member.state = MemberState::Resolved;
        if member.newest.is_none() {
            member.last_error = survey.problem;
            member.pass_over(Shortage::NoEligiblePhysicalTarget, survey.excluded);
        }
        self.save_member(member)
    }

    fn survey_without_conflicts(&self, repository: &Repository) -> Result<Survey> {
        let mut survey: Survey = self.get(repository.to_string())?;
        let mut conflicts = BTreeMap::new();
        for digest in survey.eligible().map(|candidate| candidate.digest) {
            conflicts.extend(self.conflict(repository, digest)?.map(|conflict| (digest, conflict)));
        }
        if !conflicts.is_empty() {
            survey.excluded.append(&mut conflicts);
            self.put(survey.clone())?;
        }
        Ok(survey)
    }

    /// Looks at the jobs that name the image by its digest, and at those that reached it by a tag.
    fn conflict(&self, repository: &Repository, digest: Digest) -> Result<Option<Conflict>> {
        let data = self.books.data;
        if data.contains(IMAGES, &(self.experiment.id, Image::key_of(repository, digest)))? {
            return Ok(None);
        }
        let artifact = Order::artifact_of(&repository.target(Version::Digest(digest)), None);
        for id in
            [data.all(ARTIFACT_JOBS, &Span::under(&artifact))?, data.all(SUBJECTS, &Span::under(&digest))?].concat()
        {
            let job = data.require(JOBS, &id)?;
            let is_held_by_another = job.held_by.is_some_and(|holder| holder != self.experiment.id);
            let conflict = if is_held_by_another { Some(Conflict::Claimed) } else { Conflict::with(&job) };
            if conflict.is_some() && Repository::of(&job.order.target).as_ref() == Some(repository) {
                return Ok(conflict);
            }
        }
        Ok(None)
    }

    /// Adds all of them, or none if the new ones would pass the ceiling. Gives the images' keys.
    fn add_picks(&mut self, repository: &Repository, picks: Vec<(Pick, &Candidate)>) -> Result<Vec<Digest>> {
        let (mut images, mut total) = (Vec::new(), self.experiment.waves.images());
        for (pick, candidate) in picks {
            let known = self.find::<Image>(Image::key_of(repository, candidate.digest))?;
            total += u64::from(known.is_none());
            images.push(match known {
                Some(known) => known.also_picked(pick),
                None => Image::new(repository.clone(), candidate.clone(), pick),
            });
        }
        let ceiling = self.experiment.design.ceiling;
        if total > ceiling {
            return Err(Reason::CeilingReached
                .because(format!("{total} images would pass the ceiling of {ceiling}"))
                .into());
        }
        let keys = images.iter().map(Image::key).collect();
        images.into_iter().try_for_each(|image| self.save_image(image)).map(|()| keys)
    }

    /// No member is pending or leased. Spares are handed out only now, so that who answered first changes nothing.
    pub fn end_round(&mut self) -> Result<()> {
        let members: Vec<Member> = records::all(self.books.data, &self.experiment)?;
        if members.iter().any(|member| member.state == MemberState::Vacant) {
            self.fill_vacancies(&members)
        } else if self.experiment.selection.is_none() {
            self.freeze_selection()
        } else {
            self.audit().and_then(|_| self.enter(Phase::Active))
        }
    }

    fn fill_vacancies(&self, members: &[Member]) -> Result<()> {
        let mut vacant = BTreeMap::<u32, Vec<Member>>::new();
        for member in members.iter().filter(|member| member.state == MemberState::Vacant) {
            vacant.entry(member.seat.query).or_default().push(member.clone());
        }
        for (query, vacant) in vacant {
            let plan: QueryPlan = self.get(query.into())?;
            let mut spares = plan.unused_spares(members.iter());
            for mut member in vacant {
                member.replace_with(spares.next().cloned());
                self.save_member(member)?;
            }
        }
        Ok(())
    }

    fn freeze_selection(&mut self) -> Result<()> {
        let mut rows = self.audit()?;
        let probes = deep_probes(&rows.members);
        for member in rows.members.iter_mut().filter(|member| probes.contains(&member.seat)) {
            member.is_deep = true;
            member.start_over();
            self.save_member(member.clone())?;
        }
        let selection = selection_hash(&rows.members);
        self.reseal(rows, Some(selection))?;
        self.note(None, format!("froze the selection as {selection}"), None)
    }
}
