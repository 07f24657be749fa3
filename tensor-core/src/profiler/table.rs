//! Adds up a timeline by op, and prints the totals.

use std::{cmp::Reverse, collections::HashMap, fmt, iter, time::Duration};

use super::{Kind, Profile, recorder::Timeline};
use tenshape_macros::on_demand;

/// The totals of all calls of one op or span. [`Profile::rows`] lists them.
///
/// An *own* time leaves out the other rows that ran inside this one, so own times add up to the whole.
///
/// ```
/// use tenshape::{prelude::*, profiler::{profile, span}};
///
/// let (_, profile) = profile(|| span("noise", || randn![100]));
/// let (outer, inner) = (profile.row("noise").unwrap(), profile.row("randn").unwrap());
/// assert_eq!(outer.total_time, outer.own_time + inner.total_time);
/// assert_eq!((outer.allocated, inner.allocated, outer.peak), (0, 400, 400));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The op's method, the `grad_fn` of a backward node, or the span's name.
    pub name: String,
    /// How often it ran.
    pub calls: usize,
    /// Its own time on the calling thread. For an op on a GPU, that is the time to launch it.
    pub own_time: Duration,
    /// The same, with the rows inside it.
    pub total_time: Duration,
    /// How long GPUs took for the work that it launched itself.
    pub own_gpu_time: Duration,
    /// The same, with the rows inside it.
    pub total_gpu_time: Duration,
    /// The bytes of the tensors that it allocated itself, whether or not they were freed.
    pub allocated: usize,
    /// The most bytes that all tensors held while it ran, above what they held when the profile began.
    pub peak: usize,
}

#[on_demand]
pub(super) fn rows(Timeline { records, gpu_work, .. }: &Timeline) -> Vec<Row> {
    // The times of each record: on the host in the rows inside it, and on GPUs by itself and in those rows.
    let [mut inner, mut own_gpu, mut inner_gpu] = [(); 3].map(|()| vec![Duration::ZERO; records.len()]);
    gpu_work.iter().for_each(|work| own_gpu[work.tag] += work.duration);

    let key = |position: usize| (&records[position].name[..], records[position].kind == Kind::Span);
    let (mut rows, mut row_of) = (Vec::new(), HashMap::new());
    for (position, record) in records.iter().enumerate().rev().filter(|(_, record)| record.has_row) {
        let total_gpu = own_gpu[position] + inner_gpu[position];
        if let Some(parent) = record.parent {
            inner[parent] += record.duration();
            inner_gpu[parent] += total_gpu;
        }
        let row = *row_of.entry(key(position)).or_insert_with(|| {
            rows.push(Row { name: record.name.to_string(), ..Row::default() });
            rows.len() - 1
        });
        let row = &mut rows[row];
        row.calls += 1;
        row.own_time += record.duration() - inner[position];
        row.own_gpu_time += own_gpu[position];
        row.allocated += record.allocated;
        row.peak = row.peak.max(record.peak.max(0).cast_unsigned());
        // A call inside another of the same name is already part of that one's total.
        if iter::successors(record.parent, |&outer| records[outer].parent).all(|outer| key(outer) != key(position)) {
            row.total_time += record.duration();
            row.total_gpu_time += total_gpu;
        }
    }
    rows.sort_unstable_by_key(|row| Reverse((row.own_gpu_time, row.own_time)));
    rows
}

#[on_demand]
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu_time: Duration = self.rows.iter().map(|row| row.own_gpu_time).sum();
        let used_gpu = !self.timeline.gpu_work.is_empty();
        let [own, total] = if used_gpu { ["Own GPU", "Total GPU"] } else { ["Own time", "Total time"] };
        let mut lines = vec![["Name", "Calls", own, "Share", total, "Allocated", "Peak", "Own host"].map(String::from)];
        lines.extend(self.rows.iter().map(|row| {
            let (own, total, whole) = match used_gpu {
                true => (row.own_gpu_time, row.total_gpu_time, gpu_time),
                false => (row.own_time, row.total_time, self.duration()),
            };
            let share = 100.0 * own.div_duration_f64(whole.max(Duration::from_nanos(1)));
            let (name, calls, share) = (on_one_line(&row.name), row.calls.to_string(), format!("{share:.1}%"));
            [name, calls, time(own), share, time(total), bytes(row.allocated), bytes(row.peak), time(row.own_time)]
        }));

        let columns = lines[0].len() - usize::from(!used_gpu);
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..columns).map(width));
        for line in &lines {
            write!(f, "{:<1$}", line[0], widths[0])?;
            (1..columns).try_for_each(|column| write!(f, "  {:>1$}", line[column], widths[column]))?;
            writeln!(f)?;
        }

        write!(f, "{} in all", time(self.duration()))?;
        if used_gpu {
            write!(f, " on the host, and {} of work on the GPU", time(gpu_time))?;
        }
        let mut devices = Vec::new();
        for sample in &self.timeline.memory {
            if !devices.contains(&sample.device) {
                devices.push(sample.device);
                write!(f, "; a peak of {} on {}", bytes(self.peak_memory(sample.device)), sample.device)?;
            }
        }
        Ok(())
    }
}

#[on_demand]
fn on_one_line(name: &str) -> String {
    let shown = |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
    name.chars().map(shown).collect()
}

#[on_demand]
fn time(duration: Duration) -> String {
    format!("{duration:.1?}")
}

#[on_demand]
fn bytes(count: usize) -> String {
    match count.checked_ilog2().map_or(0, |bits| bits / 10).min(4) {
        0 => format!("{count} B"),
        power => format!("{:.1} {}iB", count as f64 / 1024_f64.powi(power as i32), &"KMGT"[power as usize - 1..][..1]),
    }
}
