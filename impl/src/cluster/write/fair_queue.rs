//! The order in which jobs are sent: tenants take turns.
//!
//! One tenant's jobs keep their order, so its gangs are bound one after another. If they took turns
//! too, all of them would be half bound until the end.

use std::collections::{HashMap, VecDeque};

use quiesce_api::{QueueName, Text};

/// Whom a job is for. The default is nobody in particular.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant {
    pub queue: QueueName,
    pub namespace: Text,
}

/// Which jobs go first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WritePriority {
    /// Binds. They take turns with the tenant's other decisions, so that a claimant whose room is
    /// free does not wait for every other eviction, nor an eviction for a backlog.
    Binds(Tenant),
    /// All other decisions.
    Urgent(Tenant),
    /// What only informs, such as status and Events. It is sent only while no decision can be.
    Routine,
}

pub struct FairQueue<Job> {
    /// No line is empty, and each has one place in `turns`.
    lines: HashMap<Tenant, Line<Job>>,
    turns: VecDeque<Tenant>,
    routine: VecDeque<Job>,
}

struct Line<Job> {
    binds: VecDeque<Job>,
    urgent: VecDeque<Job>,
    binds_go_next: bool,
}

impl<Job> Default for FairQueue<Job> {
    fn default() -> Self {
        Self { lines: HashMap::new(), turns: VecDeque::new(), routine: VecDeque::new() }
    }
}

impl<Job> FairQueue<Job> {
    pub fn push(&mut self, priority: WritePriority, job: Job) {
        match priority {
            WritePriority::Binds(tenant) => self.line(tenant).binds.push_back(job),
            WritePriority::Urgent(tenant) => self.line(tenant).urgent.push_back(job),
            WritePriority::Routine => self.routine.push_back(job),
        }
    }

    /// The next job of the tenants that may send one. Those that may not keep their places.
    pub fn pop(&mut self, may_send: impl Fn(&Tenant) -> bool) -> Option<(Tenant, Job)> {
        let Some(at) = self.turns.iter().position(&may_send) else {
            let nobody = Some(Tenant::default()).filter(may_send)?;
            return Some((nobody, self.routine.pop_front()?));
        };
        let tenant = self.turns.remove(at)?;
        let Line { binds, urgent, binds_go_next } = self.lines.get_mut(&tenant)?;
        let (first, second) = if *binds_go_next { (binds, urgent) } else { (urgent, binds) };
        let job = first.pop_front().or_else(|| second.pop_front())?;
        *binds_go_next = !*binds_go_next;
        if first.is_empty() && second.is_empty() {
            self.lines.remove(&tenant);
        } else {
            self.turns.push_back(tenant.clone());
        }
        Some((tenant, job))
    }

    fn line(&mut self, tenant: Tenant) -> &mut Line<Job> {
        self.lines.entry(tenant).or_insert_with_key(|tenant| {
            self.turns.push_back(tenant.clone());
            Line { binds: VecDeque::new(), urgent: VecDeque::new(), binds_go_next: false }
        })
    }
}
