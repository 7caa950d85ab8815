//! Worlds that wait to be expanded, in a few bytes each.
//!
//! A search has millions waiting, and they combine far fewer lists of pods, events and writes. So
//! each list is kept once, and a packed world holds its number.

use std::hash::Hash;

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Kind, Timer};

use super::store::{GangState, NodeState, Notice, PodState};
use super::writes::Request;
use super::{State, World};
use crate::scenario::Fault;
use crate::subject::fingerprint;

/// Declares the pantry for these lists and scalars, which must be all of a world's state.
macro_rules! pantry {
    ($($list:ident: $item:ty),*; $($scalar:ident: $kind:ty),*) => {
        /// Every list that a packed world has had.
        #[derive(Default)]
        pub(crate) struct Pantry {
            /// By the fingerprint of a list and its name.
            numbers: DashMap<u64, u32, FixedState>,
            $($list: boxcar::Vec<Box<[$item]>>,)*
        }

        /// A world, for the pantry that packed it.
        #[derive(Clone, Copy)]
        pub(crate) struct Packed {
            $($list: u32,)*
            $($scalar: $kind,)*
        }

        impl Pantry {
            /// `near` is a world with its packed form, whose lists need no looking up.
            pub fn pack(&self, world: &World, near: Option<(&World, &Packed)>) -> Packed {
                let State { $($list,)* $($scalar,)* } = &world.state;
                Packed {
                    $($list: match near {
                        Some((near, packed)) if near.state.$list == *$list => packed.$list,
                        _ => self.number(stringify!($list), $list, &self.$list),
                    },)*
                    $($scalar: *$scalar,)*
                }
            }

            /// Overwrites a world of the same scenario, in the buffers that it has.
            pub fn unpack(&self, packed: &Packed, world: &mut World) {
                $(self.$list[packed.$list as usize][..].clone_into(&mut world.state.$list);)*
                $(world.state.$scalar = packed.$scalar;)*
            }
        }
    };
}

pantry! {
    nodes: NodeState, queues: u32, gangs: GangState, pods: PodState, watches: Notice,
    unlisted: Kind, requests: Request, timers: Timer;
    played: u16, faults: [u8; Fault::ALL.len()], evictions: u32
}

impl Pantry {
    fn number<T: Clone + Hash>(&self, name: &str, list: &[T], kept: &boxcar::Vec<Box<[T]>>) -> u32 {
        let print = fingerprint(&(name, list));
        let keep = || kept.push(list.into()).try_into().expect("memory runs out first");
        let known = self.numbers.get(&print).map(|number| *number);
        known.unwrap_or_else(|| *self.numbers.entry(print).or_insert_with(keep))
    }
}
