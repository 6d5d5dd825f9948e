//! Evaluates an expression of Terraform's language. What depends on an unknown value is unknown too.

use std::collections::BTreeMap;
use std::rc::Rc;

use hcl_edit::expr::{
    BinaryOperator, Expression, ForExpr, FuncCall, ObjectKey, Traversal, TraversalOperator, UnaryOperator,
};
use hcl_edit::template::{Element, Template};
use hcl_edit::{Decorated, Span};

use super::functions;
use super::value::{Attributes, Evaluated, Invalid, Kind, Value};
use crate::error::SourceSpan;
use crate::units::significant;

/// What gives a meaning to references such as `var.size`.
pub(super) trait Names {
    /// `None` if there is no such thing.
    fn value(&self, kind: &str, name: &str) -> Option<Value>;

    /// Runs one step of an evaluation, unless it has had too many or is too deep.
    fn step(&self, evaluate: &dyn Fn() -> Evaluated) -> Evaluated;
}

/// Where an expression stands.
#[derive(Clone)]
pub(super) struct Context<'a> {
    pub names: &'a dyn Names,
    pub file: &'a SourceSpan,
    /// `each`, `count`, and the variables of the loops around it, innermost last.
    pub bound: Vec<(&'a str, Value)>,
}

impl<'a> Context<'a> {
    pub fn with(&self, bound: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self { bound: self.bound.iter().cloned().chain(bound).collect(), ..*self }
    }

    pub fn place(&self, part: &impl Span) -> SourceSpan {
        self.file.at(part.span().unwrap_or_default())
    }

    /// The value of a whole argument. One that cannot be evaluated is unknown, since it may not matter.
    pub fn argument(&self, expression: &'a Expression) -> Value {
        let place = self.place(expression);
        match self.evaluate(expression) {
            Ok(Value { kind: unknown @ Kind::Unknown(_), .. }) => unknown.at(&place),
            Ok(value) => value,
            Err(Invalid) => Kind::unknown_result("an expression that fails", place.text(), &[]).at(&place),
        }
    }

    fn evaluate(&self, expression: &'a Expression) -> Evaluated {
        self.names.step(&|| self.evaluate_unlimited(expression, &self.place(expression)))
    }

    fn evaluate_unlimited(&self, expression: &'a Expression, place: &SourceSpan) -> Evaluated {
        let kind = match expression {
            Expression::Null(_) => Kind::Null,
            Expression::Bool(flag) => Kind::Bool(*flag.value()),
            Expression::Number(number) => Kind::Number(number.value().as_f64().ok_or(Invalid)?),
            Expression::String(text) => Kind::Text(text.as_str().into()),
            Expression::Array(items) => Kind::List(items.iter().map(|it| self.evaluate(it)).collect::<Evaluated<_>>()?),
            Expression::Object(object) => {
                let key = |key: &'a ObjectKey| match key {
                    ObjectKey::Ident(name) => Ok(Kind::Text(name.as_str().into()).at(place)),
                    ObjectKey::Expression(key) => self.evaluate(key),
                };
                let entries = object.iter().map(|(name, value)| Ok((key(name)?, self.evaluate(value.expr())?)));
                map_of(entries.collect::<Evaluated<_>>()?, false, place)?
            }
            Expression::StringTemplate(template) => return self.template(template, place),
            Expression::HeredocTemplate(heredoc) => return self.template(&heredoc.template, place),
            Expression::Parenthesis(inner) => return self.evaluate(inner.inner()),
            Expression::Variable(name) => return self.bound(name).ok_or(Invalid),
            Expression::Traversal(traversal) => return self.traversal(traversal),
            Expression::FuncCall(call) => return self.call(call, place),
            Expression::ForExpr(expression) => self.for_expression(expression, place)?,
            Expression::Conditional(choice) => match self.evaluate(&choice.cond_expr)? {
                unknown if unknown.is_unknown() => derived(place, &[unknown])?,
                condition => {
                    return self.evaluate(if condition.flag()? { &choice.true_expr } else { &choice.false_expr });
                }
            },
            Expression::UnaryOp(operation) => match (self.evaluate(&operation.expr)?, operation.operator.value()) {
                (unknown, _) if unknown.is_unknown() => derived(place, &[unknown])?,
                (value, UnaryOperator::Neg) => Kind::Number(-value.number()?),
                (value, UnaryOperator::Not) => Kind::Bool(!value.flag()?),
            },
            Expression::BinaryOp(operation) => {
                let operands = [&operation.lhs_expr, &operation.rhs_expr].map(|it| self.evaluate(it));
                binary(*operation.operator.value(), operands, place)?
            }
        };
        Ok(kind.at(place))
    }

    fn bound(&self, name: &str) -> Option<Value> {
        self.bound.iter().rfind(|it| it.0 == name).map(|it| it.1.clone())
    }

    fn template(&self, template: &'a Template, place: &SourceSpan) -> Evaluated {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.evaluate(&only.expr);
        }
        let (mut text, mut is_known) = (String::new(), true);
        for element in template.iter() {
            let part = match element {
                Element::Literal(literal) => Kind::Text(literal.as_str().into()).at(place),
                Element::Interpolation(it) if !it.strip.strip_start() && !it.strip.strip_end() => {
                    self.evaluate(&it.expr)?
                }
                _ => Kind::unknown_result("a template directive", place.text(), &[]).at(place),
            };
            is_known &= !part.is_unknown();
            text += &if let Kind::Unknown(placeholder) = &part.kind { placeholder.to_string() } else { part.text()? };
        }
        Ok(if is_known { Kind::Text(text.into()) } else { Kind::Unknown(text.into()) }.at(place))
    }

    fn traversal(&self, traversal: &'a Traversal) -> Evaluated {
        let Some(root) = traversal.expr.as_variable().filter(|root| self.bound(root).is_none()) else {
            return self.follow(self.evaluate(&traversal.expr)?, &traversal.operators);
        };
        let (first, rest) = traversal.operators.split_first().ok_or(Invalid)?;
        let TraversalOperator::GetAttr(name) = first.value() else { return Err(Invalid) };
        // Data sources, `path` and `terraform` are never known, and are named in full.
        let place = self.place(traversal);
        let unknown = || Kind::unknown(&place.text().replace(['(', ')', '{', '}'], ""));
        self.names.value(root, name).map_or_else(|| Ok(unknown().at(&place)), |value| self.follow(value, rest))
    }

    fn follow(&self, value: Value, operators: &'a [Decorated<TraversalOperator>]) -> Evaluated {
        let Some((operator, rest)) = operators.split_first() else { return Ok(value) };
        let (of_each, rest) = match operator.value() {
            TraversalOperator::GetAttr(name) => return self.follow(value.get(name)?, rest),
            TraversalOperator::LegacyIndex(index) => return self.follow(value.get(&index.value().to_string())?, rest),
            TraversalOperator::Index(key) => {
                return match self.evaluate(key)? {
                    key if key.is_unknown() => {
                        Ok(derived(&self.place(operator), &[key, value])?.at(&self.place(operator)))
                    }
                    key => self.follow(value.get(&key.text()?)?, rest),
                };
            }
            TraversalOperator::FullSplat(_) => (rest, &[][..]),
            TraversalOperator::AttrSplat(_) => {
                rest.split_at(rest.iter().take_while(|it| !matches!(it.value(), TraversalOperator::Index(_))).count())
            }
        };
        let items = match &value.kind {
            Kind::Unknown(_) => return Ok(value),
            Kind::Null => Vec::new(),
            Kind::List(items) | Kind::Set(items) => items.to_vec(),
            _ => vec![value.clone()],
        };
        let items = items.into_iter().map(|item| self.follow(item, of_each)).collect::<Evaluated<_>>()?;
        self.follow(Kind::List(items).at(&value.place), rest)
    }

    fn call(&self, call: &'a FuncCall, place: &SourceSpan) -> Evaluated {
        let mut arguments = call.args.iter().map(|argument| self.evaluate(argument));
        match call.name.name.as_str() {
            "try" => arguments.find(Result::is_ok).unwrap_or(Err(Invalid)),
            "can" => Ok(match arguments.next().ok_or(Invalid)? {
                Ok(unknown) if unknown.is_unknown() => derived(place, &[unknown])?,
                result => Kind::Bool(result.is_ok()),
            }
            .at(place)),
            name => {
                let mut arguments = arguments.collect::<Evaluated<Vec<_>>>()?;
                if let Some(last) = arguments.pop_if(|last| call.args.expand_final() && !last.is_unknown()) {
                    arguments.extend(last.items()?);
                }
                functions::call(name, &arguments, place)
            }
        }
    }

    fn for_expression(&self, expression: &'a ForExpr, place: &SourceSpan) -> Evaluated<Kind> {
        let (intro, mut results) = (&expression.intro, Vec::new());
        let collection = self.evaluate(&intro.collection_expr)?;
        if collection.is_unknown() {
            return derived(place, &[collection]);
        }
        for (key, value) in collection.elements()? {
            let key_name = intro.key_var.as_ref().map(|name| (name.as_str(), key.clone()));
            let inner = self.with(key_name.into_iter().chain([(intro.value_var.as_str(), value)]));
            match expression.cond.as_ref().map(|it| inner.evaluate(&it.expr)).transpose()? {
                Some(unknown) if unknown.is_unknown() => return derived(place, &[unknown]),
                Some(condition) if !condition.flag()? => {}
                _ => {
                    let key = expression.key_expr.as_ref().map_or(Ok(key), |key| inner.evaluate(key))?;
                    results.push((key, inner.evaluate(&expression.value_expr)?));
                }
            }
        }
        match expression.key_expr {
            Some(_) => map_of(results, expression.grouping, place),
            None => Ok(Kind::List(results.into_iter().map(|(_, value)| value).collect())),
        }
    }
}

/// The result of the expression at `place`, of whose `inputs` one is unknown.
fn derived(place: &SourceSpan, inputs: &[Value]) -> Evaluated<Kind> {
    Kind::derived(place.text(), inputs).ok_or(Invalid)
}

/// With `groups`, each key has a list of all its values.
fn map_of(entries: Vec<(Value, Value)>, groups: bool, place: &SourceSpan) -> Evaluated<Kind> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in entries {
        if key.is_unknown() {
            return derived(place, &[key]);
        }
        by_key.entry(key.text()?).or_default().push(value);
    }
    let entry =
        |(key, mut all): (_, Vec<_>)| Some((key, if groups { Kind::List(all.into()).at(place) } else { all.pop()? }));
    Ok(Kind::Map(Rc::new(Attributes::from_iter(by_key.into_iter().filter_map(entry)))))
}

fn binary(operator: BinaryOperator, [left, right]: [Evaluated; 2], place: &SourceSpan) -> Evaluated<Kind> {
    use BinaryOperator::*;
    // One operand may settle `&&` or `||`, whatever the other is.
    let settles =
        |operand: &Evaluated| operand.as_ref().is_ok_and(|it| it.flag().is_ok_and(|it| it == (operator == Or)));
    if matches!(operator, And | Or) && (settles(&left) || settles(&right)) {
        return Ok(Kind::Bool(operator == Or));
    }
    let operands = [left?, right?];
    let [left, right] = &operands;
    // A collection is not null, even if some of its elements are unknown.
    let is_null_test = (left.is_null() || right.is_null()) && !left.is_unknown() && !right.is_unknown();
    if let Ok(unknown) = derived(place, &operands)
        && !is_null_test
    {
        return Ok(unknown);
    }
    let number = |number: f64| number.is_finite().then(|| Kind::Number(significant(number, 15))).ok_or(Invalid);
    Ok(match operator {
        Eq | NotEq => Kind::Bool(left.equals(right) == (operator == Eq)),
        And | Or => Kind::Bool(left.flag().and(right.flag())?),
        Less => Kind::Bool(left.number()? < right.number()?),
        LessEq => Kind::Bool(left.number()? <= right.number()?),
        Greater => Kind::Bool(left.number()? > right.number()?),
        GreaterEq => Kind::Bool(left.number()? >= right.number()?),
        Plus => number(left.number()? + right.number()?)?,
        Minus => number(left.number()? - right.number()?)?,
        Mul => number(left.number()? * right.number()?)?,
        Div => number(left.number()? / right.number()?)?,
        Mod => number(left.number()? % right.number()?)?,
    })
}
