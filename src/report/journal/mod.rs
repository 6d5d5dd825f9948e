//! The journal of a sweep: a JSON line for each finished run, in order of completion. A shard is a complete journal.
//!
//! The first line is a [`Header`]. Results are always assembled from journals, so merged shards give exactly the same
//! bytes as an unsharded sweep.

mod plan;

pub(crate) use plan::{Plan, Terms};

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::folder::{Folder, write_error};
use crate::error::{Error, Result, listed};
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Measures};
use crate::random::fingerprint;
use crate::study::runs::Runs;
use crate::study::sweep::Sink;

/// Format 2 ends every line with a checksum, and format 1 has none. Lines of both may follow a header of format 1.
const FORMAT: u32 = 2;

/// What comes before the checksum, which is the last member of a line's JSON object.
const CHECKSUM_KEY: &str = ",\"checksum\":\"";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
    /// The hash of the input files, the settings and the run options, from [`Plan::fingerprint`].
    fingerprint: String,
    /// The shard's index from 0, and the number of shards. Shard I of N has the cases whose number modulo N is I.
    shard: (u32, u32),
    /// The names of the measures, in the order of their values in each line.
    measures: Vec<String>,
    #[serde(flatten)]
    pub plan: Plan,
}

/// One run in a journal.
#[derive(Serialize, Deserialize)]
struct Line {
    case: u32,
    run: u32,
    /// The number of runs in the case.
    of: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
    verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draw: Option<usize>,
    measures: Vec<Option<f64>>,
    /// The name, the verdict and the measures of each named service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    services: Vec<(String, Option<String>, Vec<Option<f64>>)>,
}

/// A case number, a run index, and the byte offset of that run's line.
type Entry = (u32, u32, u64);

pub(crate) struct Journal {
    pub header: Header,
    path: PathBuf,
    file: Mutex<File>,
    /// The index of the file's lines, sorted by case and run, as of the last time that the file was read.
    entries: Vec<Entry>,
    /// Whether any line is of format 1, and so was written by the first release.
    pub has_old_runs: bool,
}

impl Header {
    pub fn new(plan: Plan, fingerprint: u64, shard: (u32, u32)) -> Self {
        let measures = Measure::ALL.iter().map(|measure| measure.name().into()).collect();
        Self { format: FORMAT, fingerprint: format!("{fingerprint:016x}"), shard, measures, plan }
    }

    fn shard_path(&self, folder: &Folder) -> PathBuf {
        folder.path().join(format!("shards/{}-of-{}.jsonl", self.shard.0, self.shard.1))
    }

    fn is_of_the_same_sweep(&self, other: &Self) -> bool {
        (&self.fingerprint, self.shard.1, &self.plan.provenance.version)
            == (&other.fingerprint, other.shard.1, &other.plan.provenance.version)
    }

    pub fn is_finished_in(&self, folder: &Folder) -> bool {
        Journal::open(self.shard_path(folder)).is_ok_and(|shard| shard.header.is_of_the_same_sweep(self))
    }
}

impl Journal {
    /// Opens the journal of an interrupted attempt at the same sweep, or else starts a new one.
    pub fn resume(folder: &Folder, header: Header) -> io::Result<Self> {
        let name = format!("unfinished/{}-{}-of-{}.jsonl", header.fingerprint, header.shard.0, header.shard.1);
        let path = folder.path().join(name);
        let open = || {
            fs::create_dir_all(folder.path().join("unfinished"))?;
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            // Other lock errors are ignored: some shared file systems have no locks, and a duplicate run is harmless.
            if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another process is running this sweep"));
            }
            let index = Index::of(&file)?;
            file.set_len(index.valid_bytes)?;
            if index.valid_bytes == 0 {
                file.write_all(with_checksum(&header)?.as_bytes())?;
            }
            Ok((file, index))
        };
        let (file, Index { entries, has_old_runs, .. }) = open().map_err(|error| write_error(&path, &error))?;
        Ok(Self { header, path, file: Mutex::new(file), entries, has_old_runs })
    }

    fn open(path: PathBuf) -> Result<Self> {
        let read = || -> io::Result<_> {
            let (file, mut first) = (File::open(&path)?, String::new());
            BufReader::new(&file).read_line(&mut first)?;
            let header: Header = serde_json::from_str(&first)?;
            if !(1..=FORMAT).contains(&header.format) || header.shard.0 >= header.shard.1 {
                return Err(io::Error::other(format!("it was written by scalesim {}", header.plan.provenance.version)));
            }
            let index = Index::of(&file)?;
            if index.valid_bytes < file.metadata()?.len() {
                return Err(io::Error::other("it has been changed or cut short"));
            }
            let cases = (header.shard.0..header.plan.cases).step_by(header.shard.1 as usize).count();
            if index.complete_cases != cases {
                return Err(io::Error::other("it has lost some of its runs"));
            }
            Ok((header, index, file))
        };
        let unreadable = |error| Error::new(format!("cannot read the shard {}: {error}", path.display()));
        let (header, Index { entries, has_old_runs, .. }, file) =
            read().map_err(|error| unreadable(error).remedy("run that shard again, which replaces it"))?;
        Ok(Self { header, path, file: Mutex::new(file), entries, has_old_runs })
    }

    /// Every shard of one sweep, in order.
    pub fn shards(folder: &Path) -> Result<Vec<Self>> {
        let files = fs::read_dir(folder.join("shards")).into_iter().flatten().flatten().map(|entry| entry.path());
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        let mut shards = files.map(Self::open).collect::<Result<Vec<_>>>()?;
        shards.sort_by_key(|shard| shard.header.shard);
        shards.dedup_by(|a, b| a.header.shard == b.header.shard && a.header.is_of_the_same_sweep(&b.header));
        let Some(first) = shards.first() else {
            let cause = format!("there is no finished shard in {}", folder.join("shards").display());
            return Err(Error::new(cause).remedy("give the `--out` of `sweep --shard I/N`"));
        };
        if let Some(other) = shards.iter().find(|other| !other.header.is_of_the_same_sweep(&first.header)) {
            let versions = [first, other].map(|shard| &shard.header.plan.provenance.version);
            let differ =
                if versions[0] == versions[1] { "other inputs, flags or numbers of shards" } else { "other versions" };
            let cause = format!("{} and {} come from {differ}", first.path.display(), other.path.display());
            return Err(Error::new(cause).remedy("remove the one that is stale, and run that shard again"));
        }
        let (count, has) = (first.header.shard.1, |number| shards.iter().any(|shard| shard.header.shard.0 == number));
        let missing: Vec<_> =
            (0..count).filter(|&number| !has(number)).take(31).map(|it| format!("{it}/{count}")).collect();
        if !missing.is_empty() {
            let cause = format!("these shards are missing or unfinished: {}", listed(&missing));
            return Err(
                Error::new(cause).remedy("run each with `sweep --shard`; it keeps the work that it had finished")
            );
        }
        Ok(shards)
    }

    pub fn runs_kept(&self) -> usize {
        self.entries.len()
    }

    /// Moves the journal into `shards/`, where `merge` looks for it.
    pub fn publish(self, folder: &Folder) -> io::Result<PathBuf> {
        let path = self.header.shard_path(folder);
        let moved = fs::create_dir_all(folder.path().join("shards")).and_then(|()| self.file().sync_all());
        moved.and_then(|()| fs::rename(&self.path, &path)).map_err(|error| write_error(&path, &error))?;
        Ok(path)
    }

    /// Rebuilds the index, to include the runs appended since the file was opened.
    pub fn reread(mut self) -> io::Result<Self> {
        self.entries = Vec::new();
        let entries = Index::of(&self.file())?.entries;
        Ok(Self { entries, ..self })
    }

    pub fn discard(self) -> io::Result<()> {
        drop(self.file);
        fs::remove_file(&self.path)?;
        // Removing the folder fails, harmlessly, if it holds other unfinished sweeps.
        _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }

    /// A case's runs, or why it was skipped.
    pub(super) fn case(&self, number: u32) -> io::Result<Result<Runs, String>> {
        let entries = self.entries[self.entries.partition_point(|entry| entry.0 < number)..].iter();
        let (file, mut runs) = (self.file(), Vec::new());
        for &(_, _, start) in entries.take_while(|entry| entry.0 == number) {
            let (mut text, mut reader) = (String::new(), BufReader::with_capacity(2048, &*file));
            reader.seek(SeekFrom::Start(start)).and_then(|_| reader.read_line(&mut text))?;
            let line: Line = serde_json::from_str(&text)?;
            if let Some(why) = line.skipped {
                return Ok(Err(why));
            }
            runs.push(self.measures(&line));
            if runs.len() == line.of as usize {
                return Ok(Ok(Runs(runs)));
            }
        }
        Err(io::Error::other(format!(
            "{} has lost some of its runs; remove it, and run that shard again",
            self.path.display()
        )))
    }

    fn measures(&self, line: &Line) -> Measures {
        let mut measures = self.parse_measures(line.verdict.as_deref(), &line.measures).with_draw(line.draw);
        for (name, verdict, values) in &line.services {
            measures.services.push((name.clone(), self.parse_measures(verdict.as_deref(), values)));
        }
        measures
    }

    fn parse_measures(&self, verdict: Option<&str>, values: &[Option<f64>]) -> Measures {
        let mut measures = Measures::EMPTY;
        measures.verdict = verdict.and_then(Verdict::named);
        for (position, (name, &value)) in self.header.measures.iter().zip(values).enumerate() {
            let at_position = Measure::ALL.get(position).copied().filter(|measure| measure.name() == name);
            at_position.or_else(|| Measure::named(name)).into_iter().for_each(|measure| measures[measure] = value);
        }
        measures
    }

    fn file(&self) -> std::sync::MutexGuard<'_, File> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn append(&self, line: &Line) -> io::Result<()> {
        let text = with_checksum(line)?;
        self.file().write_all(text.as_bytes()).map_err(|error| write_error(&self.path, &error))
    }
}

/// A value as a line of JSON, whose last member is a checksum of the text before that member.
fn with_checksum(value: &impl Serialize) -> io::Result<String> {
    let mut text = serde_json::to_string(value)?;
    text.pop();
    Ok(format!("{text}{CHECKSUM_KEY}{:016x}\"}}\n", fingerprint(text.as_bytes())))
}

/// Whether a line agrees with its checksum. `None` if it has none.
fn is_intact(line: &str) -> Option<bool> {
    let (text, checksum) = line.rsplit_once(CHECKSUM_KEY)?;
    Some(checksum.trim_end() == format!("{:016x}\"}}", fingerprint(text.as_bytes())))
}

/// Where the runs of a journal are, up to its first line that is cut short or damaged.
#[derive(Default)]
struct Index {
    /// Sorted by case and run.
    entries: Vec<Entry>,
    valid_bytes: u64,
    /// How many cases have all their runs, or were skipped.
    complete_cases: usize,
    has_old_runs: bool,
}

impl Index {
    fn of(mut file: &File) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Outline {
            case: u32,
            run: u32,
            of: u32,
            skipped: Option<IgnoredAny>,
            measures: Vec<IgnoredAny>,
        }
        file.rewind()?;
        let (mut reader, mut bytes, mut index) = (BufReader::new(file), Vec::new(), Self::default());
        let (mut header, mut sizes) = (None::<Header>, BTreeMap::new());
        while reader.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
            let Ok(line) = str::from_utf8(&bytes) else { break };
            let is_first = header.is_none();
            let Some(header) = (if is_first {
                serde_json::from_str(line).ok().map(|it| &*header.insert(it))
            } else {
                header.as_ref()
            }) else {
                break;
            };
            let is_intact = is_intact(line);
            if !is_intact.unwrap_or(header.format == 1) {
                break;
            }
            if !is_first {
                let Ok(Outline { case, run, of, skipped, measures }) = serde_json::from_str(line) else { break };
                // Without a checksum, only the shape of a line can show that it is damaged.
                let size = sizes.entry(case).or_insert(of);
                match skipped {
                    Some(_) => *size = 0,
                    None if run >= of
                        || ![0, of].contains(size)
                        || (is_intact.is_none() && measures.len() != header.measures.len()) =>
                    {
                        break;
                    }
                    None => {}
                }
                index.entries.push((case, run, index.valid_bytes));
                index.has_old_runs |= is_intact.is_none();
            }
            index.valid_bytes += bytes.len() as u64;
            bytes.clear();
        }
        index.entries.sort_unstable();
        index.entries.dedup_by_key(|&mut (case, run, _)| (case, run));
        let cases = index.entries.chunk_by(|a, b| a.0 == b.0);
        index.complete_cases = cases.filter(|runs| runs.len() >= sizes[&runs[0].0] as usize).count();
        Ok(index)
    }
}

impl Sink for Journal {
    fn has(&self, case: u32, run: u32) -> bool {
        self.entries.binary_search_by_key(&(case, run), |entry| (entry.0, entry.1)).is_ok()
    }

    fn finished(&self, case: u32, run: u32, run_count: u32, measures: &Measures) -> io::Result<()> {
        let verdict = |measures: &Measures| measures.verdict.map(|it| it.name().into());
        let values = |measures: &Measures| Measure::ALL.iter().map(|&it| measures[it]).collect();
        self.append(&Line {
            case,
            run,
            of: run_count,
            skipped: None,
            verdict: verdict(measures),
            draw: measures.draw,
            measures: values(measures),
            services: measures.services.iter().map(|(name, it)| (name.clone(), verdict(it), values(it))).collect(),
        })
    }

    fn skipped(&self, case: u32, run: u32, why: &Error) -> io::Result<()> {
        self.append(&Line {
            case,
            run,
            of: 1,
            skipped: Some(why.cause().into()),
            verdict: None,
            draw: None,
            measures: Vec::new(),
            services: Vec::new(),
        })
    }
}
