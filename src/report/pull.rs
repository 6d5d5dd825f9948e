//! Writes the files of a pulled service, and the summary of a pull.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::document::{Block, Document, Grid};
use super::folder::{AtomicFile, file_name};
use super::sheet::{Cell, CsvWriter};
use super::text::{command, counted};
use crate::input::prometheus::inventory::{Hpa, Target};
use crate::input::prometheus::pulled::Pulled;
use crate::units::{Span, significant};

/// The first line of a generated manifest, which marks it as one that may be written over.
const HEADER: &str = "# Written by `scalesim pull`";

/// What was written for one service.
pub(crate) struct Written {
    name: String,
    folder: PathBuf,
    span: Span,
    starts: usize,
    source: String,
    manifest: Manifest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manifest {
    Generated,
    /// The folder already had a manifest that `pull` did not write.
    UserWritten,
    /// kube-state-metrics reports no targets.
    Missing,
}

/// Writes a service's files into its folder in `out`.
pub(crate) fn write(out: &Path, hpa: &Hpa, pulled: &Pulled) -> io::Result<Written> {
    let folder = out.join(file_name(&hpa.name));
    let save = |name: &str, bytes: &[u8]| AtomicFile::new(folder.join(name))?.write_and_publish(bytes);
    let queries =
        serde_json::Map::from_iter(pulled.columns.iter().map(|it| (it.name.into(), it.query.as_str().into())));
    save("queries.json", format!("{:#}\n", Value::from(queries)).as_bytes())?;
    save("starts.csv", &starts_csv(pulled)?)?;
    let manifest = match std::fs::read(folder.join("hpa.yaml")) {
        Ok(bytes) if !bytes.starts_with(HEADER.as_bytes()) => Manifest::UserWritten,
        _ if hpa.targets.is_empty() => Manifest::Missing,
        _ => save("hpa.yaml", manifest(hpa).as_bytes()).map(|()| Manifest::Generated)?,
    };
    save("history.csv", &history_csv(pulled)?)?;
    let span = Span::of_seconds(pulled.grid.step * pulled.grid.rows as i64);
    Ok(Written {
        name: hpa.name.clone(),
        folder,
        span,
        starts: pulled.starts.len(),
        source: pulled.source.clone(),
        manifest,
    })
}

fn time(seconds: i64) -> Cell {
    Timestamp::from_second(seconds).ok().map(|at| Cell::Text(at.to_string())).into()
}

fn history_csv(Pulled { grid, columns, .. }: &Pulled) -> io::Result<Vec<u8>> {
    let mut writer =
        CsvWriter::new(Vec::new(), &Vec::from_iter(["time"].into_iter().chain(columns.iter().map(|it| it.name))))?;
    let cell = |value: f64| {
        Some(value).filter(|it| !it.is_nan()).map(|it| if it.fract() == 0.0 { it } else { significant(it, 7) })
    };
    for row in 0..grid.rows {
        let values = columns.iter().map(|column| cell(column.values[row]).into());
        writer.row(&Vec::from_iter([time(grid.time(row))].into_iter().chain(values)))?;
    }
    writer.finish()
}

fn starts_csv(pulled: &Pulled) -> io::Result<Vec<u8>> {
    let mut writer = CsvWriter::new(Vec::new(), &["pod", "created", "ready", "seconds"])?;
    for start in &pulled.starts {
        let seconds = (start.ready - start.created).into();
        writer.row(&[start.pod.as_str().into(), time(start.created as i64), time(start.ready as i64), seconds])?;
    }
    writer.finish()
}

/// An HPA with the bounds and targets that kube-state-metrics reports. A string in JSON is one in YAML too.
fn manifest(Hpa { name, namespace, workload, min, max, targets, .. }: &Hpa) -> String {
    let [name, namespace, kind, target] =
        [name, namespace, &workload.kind, &workload.name].map(|it| Value::from(it.as_str()));
    let mut text = format!(
        "{HEADER}, from what kube-state-metrics reports. `behavior` is not among that, so if
# the real HPA has one, add it and delete these two lines, or use the manifest that you deploy.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{name: {name}, namespace: {namespace}}}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: {kind}, name: {target}}}
  minReplicas: {min}
  maxReplicas: {max}
  metrics:
"
    );
    for Target { metric, kind, container, value } in targets {
        let target = match kind.as_str() {
            "utilization" => format!("target: {{type: Utilization, averageUtilization: {value}}}"),
            "average" => format!("target: {{type: AverageValue, averageValue: \"{value}\"}}"),
            _ => format!("target: {{type: Value, value: \"{value}\"}}"),
        };
        let (is_resource, name) = (matches!(metric.as_str(), "cpu" | "memory"), Value::from(metric.as_str()));
        _ = match Value::from(container.as_str()) {
            _ if !is_resource => writeln!(
                text,
                "    # Whether this is an External, Object or Pods metric is not reported.\n    \
                 - type: External\n      external: {{metric: {{name: {name}}}, {target}}}"
            ),
            _ if container.is_empty() => {
                writeln!(text, "    - type: Resource\n      resource: {{name: {name}, {target}}}")
            }
            container => writeln!(
                text,
                "    - type: ContainerResource\n      containerResource: {{name: {name}, container: {container}, {target}}}"
            ),
        };
    }
    text
}

/// The services that were written, and the command to run next. `hpas` is how many there were to pull.
pub(crate) fn summary(written: &[Written], hpas: usize) -> Document {
    let row = |it: &Written| vec![it.name.clone(), it.span.to_string(), it.starts.to_string(), it.source.clone()];
    let mut blocks = vec![
        Block::Lead(format!("Pulled {} of {}.", written.len(), counted(hpas as f64, "service"))),
        Block::Grid(Grid::new(["HPA", "history", "cold starts", "load from"], written.iter().map(row))),
    ];
    let has = |manifest: Manifest| written.iter().any(|it| it.manifest == manifest);
    let notes = [
        (
            Manifest::Generated,
            "`hpa.yaml` has the bounds and targets that kube-state-metrics reports. `behavior` is not among \
            them, so give `-p` the manifest that you deploy if you have it.",
        ),
        (
            Manifest::Missing,
            "Where there is no `hpa.yaml`, Prometheus lacks `kube_horizontalpodautoscaler_spec_target_metric`. \
            Save the manifest there, with `kubectl get hpa NAME -o yaml`.",
        ),
    ];
    blocks.extend(notes.into_iter().filter(|&(manifest, _)| has(manifest)).map(|(_, note)| Block::Text(note.into())));
    if let Some(first) = written.iter().min_by_key(|it| it.manifest == Manifest::Missing) {
        let [history, policy, out] =
            ["history.csv", "hpa.yaml", "fit"].map(|it| first.folder.join(it).to_string_lossy().into_owned());
        blocks.push(Block::Text(format!(
            "Next, {}:",
            if written.len() > 1 { "for each service" } else { "learn its figures" }
        )));
        blocks.push(Block::Command(command(["calibrate".into(), history, "-p".into(), policy, "--out".into(), out])));
    }
    Document(blocks)
}
