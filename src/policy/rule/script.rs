//! A user's rule, written in rhai. A script can access only its arguments and its own state.

use std::sync::Arc;

use rhai::{AST, CallFnOptions, Dynamic, EvalAltResult, Map, Position, Scope};

use super::sandbox::{ENGINE, MAX_OPERATIONS, ScriptSource, check_nesting};
use crate::error::{Error, SourceSpan};
use crate::policy::actions::{Actions, Interrupt};
use crate::policy::observation::Observation;
use crate::scenario::metrics::Signal;
use crate::units::round_up;

const ENTRY: &str = "recommend";

#[derive(Clone)]
pub(crate) struct Script {
    source: Arc<ScriptSource>,
    program: Arc<AST>,
    pub signals: Vec<Signal>,
    params: Dynamic,
    /// The script's `this`, which persists from one decision to the next.
    state: Dynamic,
    last: Option<u32>,
}

impl Script {
    pub fn new(source: ScriptSource, signals: Vec<Signal>, params: Map, state: Map) -> Result<Self, Error> {
        let source = Arc::new(source);
        let remedy = "a script is functions in rhai, one of them `fn recommend(seen, params) { ... }`";
        let program = ENGINE.compile(&source.text).map_err(|error| {
            source.error(format!("this is not valid rhai: {}", error.err_type()), remedy, error.position())
        })?;
        if !program.iter_functions().any(|function| function.name == ENTRY && function.params.len() == 2) {
            return Err(source.error(format!("there is no `fn {ENTRY}(seen, params)`"), remedy, Position::NONE));
        }
        Ok(Self { source, program: Arc::new(program), signals, params: params.into(), state: state.into(), last: None })
    }

    pub fn recommend(&mut self, seen: &Observation<'_>, actions: &mut Actions) -> Option<u32> {
        if actions.interrupt.is_some() {
            return None;
        }
        self.last = self.call(seen).unwrap_or_else(|(cause, remedy, at)| {
            let error = self.source.error(format!("at t = {}, {cause}", seen.now), remedy, at);
            actions.interrupt = Some(Interrupt::Failed(error));
            None
        });
        self.last
    }

    pub fn explain(&self) -> String {
        let verdict = self.last.map_or("abstains".into(), |replicas| format!("asks for {replicas}"));
        let state = self.state.to_string();
        let state = if state.len() < 200 && state != "#{}" { format!(", with {state}") } else { String::new() };
        format!("the script {verdict}{state}")
    }

    fn call(&mut self, seen: &Observation<'_>) -> Result<Option<u32>, (String, &'static str, Position)> {
        // Counts are floats too, because 7 / 2 is 3 between integers.
        let now = seen.calendar.clock(seen.now).seconds();
        let fleet = [("now", now), ("desired", seen.desired.into()), ("ready", seen.ready.into())];
        let samples = self.signals.iter().map(|&signal| {
            let reading = seen.reported(signal);
            (signal.name().into(), reading.map_or(Dynamic::UNIT, |reading| reading.value.into()))
        });
        let seen: Map = fleet.into_iter().map(|(name, value)| (name.into(), value.into())).chain(samples).collect();
        let options = CallFnOptions::new().eval_ast(false).bind_this_ptr(&mut self.state);
        let answer: Dynamic = ENGINE
            .call_fn_with_options(options, &mut Scope::new(), &self.program, ENTRY, (seen, self.params.clone()))
            .map_err(|error| describe_error(*error))?;
        check_nesting(&self.state).map_err(|error| describe_error(*error))?;
        match answer.as_float().or(answer.as_int().map(|whole| whole as f64)) {
            Ok(replicas) if replicas.is_finite() => Ok(Some(round_up(replicas))),
            Ok(replicas) => {
                Err((format!("`{ENTRY}` returned {replicas}"), "look for a division by zero", Position::NONE))
            }
            Err(_) if answer.is_unit() => Ok(None),
            Err(other) => {
                Err((format!("`{ENTRY}` returned a {other}"), "return a number, or () to abstain", Position::NONE))
            }
        }
    }
}

/// The cause, remedy and position of a script's run-time error.
fn describe_error(mut error: EvalAltResult) -> (String, &'static str, Position) {
    let at = error.take_position();
    match error {
        EvalAltResult::ErrorInFunctionCall(_, _, inner, _) => describe_error(*inner),
        EvalAltResult::ErrorTooManyOperations(_) => {
            (format!("one decision took over {MAX_OPERATIONS} operations"), "look for a loop that never ends", at)
        }
        EvalAltResult::ErrorDataTooLarge(what, _) => {
            (format!("the script's data is too large: {what}"), "keep less data, or nest it less deeply", at)
        }
        EvalAltResult::ErrorPropertyNotFound(name, _) => {
            (format!("there is no `{name}`"), "name it in the rule's `signals`, `params` or `state`", at)
        }
        error => (format!("the script failed: {error}"), "check for (), the value of a signal that has no sample", at),
    }
}

impl ScriptSource {
    /// An error located in the script. Without a position, it points at `fn recommend`.
    fn error(&self, cause: String, remedy: &'static str, at: Position) -> Error {
        let entry = || 1 + self.text.lines().position(|line| line.contains(&format!("fn {ENTRY}"))).unwrap_or(0);
        let (line, column) = (at.line().unwrap_or_else(entry), at.position().unwrap_or(1));
        let start: usize = self.text.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let offset = self.text[start..].chars().take(column - 1).map(char::len_utf8).sum::<usize>();
        SourceSpan::whole(&self.name, 1, self.text.clone())
            .at(start + offset..self.text.len())
            .error(cause)
            .remedy(remedy)
    }
}
