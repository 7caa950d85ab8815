//! Packing members of a few shapes by dynamic programming over their counts.
//!
//! Nodes are taken one by one. For each count of the other shapes that the nodes so far can hold,
//! a table keeps the most members of the last shape that fit beside them. That is exact, and takes
//! as many steps as the table has cells, times the ways to fill each node.
//!
//! If those are more than the steps allowed, the table covers only a window of counts that moves
//! from none to all. The nodes are so ordered that each stretch is a fair sample of them, which
//! keeps some packing close to the window's path. Then a failure proves nothing.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

/// Listing one way to fill a node takes about as long as this many steps in the table.
const STEPS_PER_FILLING: usize = 16;

/// Equal members.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub count: usize,
    pub requests: Vec<u128>,
    /// For each shape, itself included, whether their members cannot share a node.
    pub excludes: Vec<bool>,
}

/// A node. Equal ones are of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bin {
    pub free: Vec<u128>,
    /// The most members of each shape that it may take.
    pub most: Vec<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Outcome<T> {
    Found(T),
    Impossible,
    Unknown,
}

impl<T> Outcome<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Found(found) => Outcome::Found(change(found)),
            Self::Impossible => Outcome::Impossible,
            Self::Unknown => Outcome::Unknown,
        }
    }
}

/// A number of members for each shape, from the first on.
type Counts = Vec<usize>;

/// Counts of all shapes but the last that fit a node together, and how many of the last fit too.
type Filling = (Counts, u32);

impl Bin {
    /// How many members of the next shape fit beside those `taken`.
    fn capacity(&self, shapes: &[Shape], taken: &[usize]) -> usize {
        let (at, shape) = (taken.len(), &shapes[taken.len()]);
        if taken.iter().zip(&shape.excludes).any(|(count, excludes)| *count > 0 && *excludes) {
            return 0;
        }
        let fitting = shape.requests.iter().enumerate().filter_map(|(resource, each)| {
            let used = shapes.iter().zip(taken).map(|(it, n)| it.requests[resource] * *n as u128);
            self.free[resource].saturating_sub(used.sum()).checked_div(*each)
        });
        let most = self.most[at].min(if shape.excludes[at] { 1 } else { shape.count });
        fitting.fold(most as u128, u128::min) as usize
    }

    /// The ways to fill it to which no member can be added. Nothing if the steps run out.
    fn fillings(&self, shapes: &[Shape], steps: &mut usize) -> Option<Vec<Filling>> {
        let mut ways = vec![Counts::new()];
        for _ in 1..shapes.len() {
            for way in std::mem::take(&mut ways) {
                let most = self.capacity(shapes, &way);
                *steps = steps.checked_sub((most + 1) * STEPS_PER_FILLING)?;
                ways.extend((0..=most).map(|count| [&way[..], &[count]].concat()));
            }
        }
        let all: BTreeMap<&Counts, u32> =
            ways.iter().map(|way| (way, self.capacity(shapes, way) as u32)).collect();
        let is_full = |way: &Counts, last: &u32| {
            let mut more = way.clone();
            (0..way.len()).all(|shape| {
                more.copy_from_slice(way);
                more[shape] += 1;
                all.get(&more) != Some(last)
            })
        };
        let full = all.iter().filter(|(way, last)| is_full(way, last));
        Some(full.map(|(way, last)| (Counts::clone(way), *last)).collect())
    }
}

/// The table after some nodes.
struct Table {
    /// The counts of its first cell.
    least: Counts,
    /// One more than the most members of the last shape that fit beside at least a cell's counts,
    /// or zero if those do not fit.
    cells: Vec<u32>,
}

impl Table {
    /// The best way for one more node to bring the table to `counts`: the new value, and the cell
    /// that it builds on.
    fn best(&self, widths: &[usize], fillings: &[Filling], counts: &[usize]) -> (u32, usize) {
        let build = |(way, last): &Filling| {
            let mut cell = 0;
            for (shape, width) in widths.iter().enumerate().rev() {
                let offset = counts[shape].saturating_sub(way[shape] + self.least[shape]);
                cell = (offset < *width).then_some(cell * width + offset)?;
            }
            (self.cells[cell] > 0).then(|| (self.cells[cell].saturating_add(*last), cell))
        };
        fillings.iter().filter_map(build).max().unwrap_or_default()
    }
}

/// Sets `counts` to those of a cell in a table that starts at `least`.
fn locate(widths: &[usize], least: &[usize], mut cell: usize, counts: &mut [usize]) {
    for (shape, width) in widths.iter().enumerate() {
        counts[shape] = least[shape] + cell % width;
        cell /= width;
    }
}

/// The widest window of at most so many cells. One of a single count could follow no packing.
fn window(shapes: &[Shape], cells: usize) -> Option<Vec<usize>> {
    let widths = |most: usize| shapes.iter().map(move |shape| most.min(shape.count + 1));
    let fits = |most: &usize| widths(*most).fold(1, usize::saturating_mul) <= cells;
    let widest = shapes.iter().map(|shape| shape.count + 1).max().unwrap_or(2);
    (2..=widest).take_while(fits).last().map(|most| widths(most).collect())
}

/// The bins in an order in which each kind is spread evenly.
fn interleaved(bins: &[Bin]) -> Vec<usize> {
    let mut by_kind: Vec<usize> = (0..bins.len()).collect();
    by_kind.sort_by_key(|at| &bins[*at]);
    let mut order: Vec<usize> = (0..bins.len()).collect();
    order.sort_by_key(|position| position.reverse_bits());
    order.into_iter().map(|position| by_kind[position]).collect()
}

/// How many members of each shape go on each bin. The last shape, which should be the most
/// numerous, fills the bins in their order. `steps` are counted down.
pub(super) fn search(shapes: &[Shape], bins: &[Bin], steps: &mut usize) -> Outcome<Vec<Counts>> {
    let Some((last, others)) = shapes.split_last() else { return Outcome::Unknown };
    let lacks = |resource: usize| {
        let asked = shapes.iter().map(|shape| shape.requests[resource] * shape.count as u128);
        asked.sum::<u128>() > bins.iter().map(|bin| bin.free[resource]).sum()
    };
    let room = |shape: usize| bins.iter().map(|bin| bin.most[shape]).sum();
    let room: Counts = (0..shapes.len()).map(room).collect();
    if (0..last.requests.len()).any(lacks) || shapes.iter().zip(&room).any(|(s, n)| s.count > *n) {
        return Outcome::Impossible;
    }

    let mut kinds: BTreeMap<&Bin, Vec<Filling>> = BTreeMap::new();
    for bin in bins {
        if !kinds.contains_key(bin) {
            let Some(fillings) = bin.fillings(shapes, steps) else {
                *steps = 0;
                return Outcome::Unknown;
            };
            kinds.insert(bin, fillings);
        }
    }
    let per_cell: usize = bins.iter().map(|bin| kinds[bin].len() + 1).sum();
    let Some(widths) = window(others, *steps / per_cell) else { return Outcome::Unknown };
    let size: usize = widths.iter().product();
    *steps -= size * per_cell;

    let order = interleaved(bins);
    let (mut counts, mut passed) = (vec![0; others.len()], vec![0; others.len()]);
    let mut tables = vec![Table { least: counts.clone(), cells: vec![0; size] }];
    tables[0].cells[0] = 1;
    for (at, bin) in order.iter().map(|bin| &bins[*bin]).enumerate() {
        // The window is centred on each shape's count in proportion to the room passed for it.
        let advance = |(shape, Shape { count, .. }): (usize, &Shape)| {
            passed[shape] += bin.most[shape];
            let centre = count * passed[shape] / room[shape];
            centre.saturating_sub((widths[shape] - 1) / 2).min(count + 1 - widths[shape])
        };
        let least: Counts = others.iter().enumerate().map(advance).collect();
        let fillings = &kinds[bin];
        let value = |cell| {
            locate(&widths, &least, cell, &mut counts);
            tables[at].best(&widths, fillings, &counts).0
        };
        let cells = (0..size).map(value).collect();
        tables.push(Table { least, cells });
    }
    if tables[bins.len()].cells[size - 1] as usize <= last.count {
        let exact = others.iter().zip(&widths).all(|(shape, width)| shape.count < *width);
        return if exact { Outcome::Impossible } else { Outcome::Unknown };
    }

    let mut plan = vec![Counts::new(); bins.len()];
    let mut after: Counts = others.iter().map(|shape| shape.count).collect();
    for (table, bin) in tables.iter().zip(&order).rev() {
        let (_, cell) = table.best(&widths, &kinds[&bins[*bin]], &after);
        locate(&widths, &table.least, cell, &mut counts);
        plan[*bin] = after.iter().zip(&counts).map(|(after, before)| after - before).collect();
        after.copy_from_slice(&counts);
    }
    let mut left = last.count;
    for (taken, bin) in plan.iter_mut().zip(bins) {
        let count = bin.capacity(shapes, taken).min(left);
        taken.push(count);
        left -= count;
    }
    Outcome::Found(plan)
}
