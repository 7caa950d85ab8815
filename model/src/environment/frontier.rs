//! Worlds that wait to be expanded, in a few bytes each.
//!
//! A search has millions waiting, and they combine far fewer lists of pods, events and writes. So
//! each list is kept once, and a packed world holds its number.

use std::hash::Hash;

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Kind, Timer};

use super::store::{GangState, NodeState, PodState};
use super::watch::WatchEvent;
use super::writes::Request;
use super::{State, World};
use crate::scenario::Fault;
use crate::subject::fingerprint;

/// Declares the interner for these lists and scalars, which must be all of a world's state.
macro_rules! interner {
    ($($list:ident: $item:ty),*; $($scalar:ident: $kind:ty),*) => {
        /// Every list that a packed world has had.
        #[derive(Default)]
        pub(crate) struct WorldInterner {
            /// By the fingerprint of a list and its name.
            numbers: DashMap<u64, u32, FixedState>,
            $($list: boxcar::Vec<Box<[$item]>>,)*
        }

        /// A world, for the interner that packed it.
        #[derive(Clone, Copy)]
        pub(crate) struct PackedWorld {
            $($list: u32,)*
            $($scalar: $kind,)*
        }

        impl WorldInterner {
            /// `near` is a world with its packed form, whose lists need no looking up.
            pub fn pack(&self, world: &World, near: Option<(&World, &PackedWorld)>) -> PackedWorld {
                let State { $($list,)* $($scalar,)* } = &world.state;
                PackedWorld {
                    $($list: match near {
                        Some((near, packed)) if near.state.$list == *$list => packed.$list,
                        _ => self.number(stringify!($list), $list, &self.$list),
                    },)*
                    $($scalar: *$scalar,)*
                }
            }

            /// Overwrites a world of the same scenario, in the buffers that it has.
            pub fn unpack(&self, packed: &PackedWorld, world: &mut World) {
                $(self.$list[packed.$list as usize][..].clone_into(&mut world.state.$list);)*
                $(world.state.$scalar = packed.$scalar;)*
            }
        }
    };
}

interner! {
    nodes: NodeState, queues: u32, gangs: GangState, pods: PodState, watches: WatchEvent,
    unlisted: Kind, requests: Request, timers: Timer;
    script_waits: bool, script_position: u16, faults: [u8; Fault::ALL.len()], evictions: u32
}

impl WorldInterner {
    fn number<T: Clone + Hash>(&self, name: &str, list: &[T], kept: &boxcar::Vec<Box<[T]>>) -> u32 {
        let key = fingerprint(&(name, list));
        let keep = || kept.push(list.into()).try_into().expect("memory runs out first");
        let remembers = self.numbers.get(&key).map(|number| *number);
        remembers.unwrap_or_else(|| *self.numbers.entry(key).or_insert_with(keep))
    }
}
