//! Where placed units stand.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use quiesce_api::Uid;

use super::{Rank, Units};
use crate::engine::cache::{Cache, Member};

/// The rounds in which budgets are handed out, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Round {
    /// The queue's own guarantee.
    Guarantee,
    /// The queue's part of the guarantee of its ancestor at a depth, and then the rest of that.
    Ancestor {
        depth: Reverse<usize>,
        rest: bool,
    },
    FairShare,
    Spare,
}

/// A standing and a rank. The lesser outranks the greater.
pub type Position = (Round, Rank);

/// Those of some placed units that one round covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub round: Round,
    pub units: Arc<Units>,
    /// For single members, their positions among the placed members of their rank.
    pub members: Range<usize>,
}

impl Span {
    pub fn position(&self) -> Position {
        (self.round, self.units.rank.clone())
    }

    /// The pods of each of its units, from the worst unit up, once so many are `skipped`.
    pub fn pods<'a>(
        &self,
        cache: &'a Cache,
        skipped: usize,
    ) -> Box<dyn Iterator<Item = Vec<Uid>> + 'a> {
        let gang = cache.gang(&self.units.rank.gang);
        let Some(class) = self.units.rank.class.map(|at| &gang.classes[at]) else {
            let classes = gang.classes.iter().zip(gang.placed_minimum());
            let members = classes.flat_map(|(class, count)| class.placed_members().take(count));
            let pods = members.map(|member| member.uid.clone());
            return Box::new(std::iter::once_with(|| pods.collect()).skip(skipped));
        };
        let (placed, worst_first): (_, Box<dyn Iterator<Item = &Member>>) =
            match self.units.rank.pool {
                Some(pool) => (class.pools[&pool], Box::new(cache.placed_in(class, pool).rev())),
                None => (class.placed(), Box::new(class.placed_members().rev())),
            };
        let members = worst_first.skip(placed - self.members.end).take(self.members.len());
        Box::new(members.skip(skipped).map(|member| vec![member.uid.clone()]))
    }
}
