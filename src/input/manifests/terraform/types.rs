//! Converts the value of a variable to its declared type, which fills in the defaults of optional attributes.

use std::rc::Rc;

use hcl_edit::expr::{Expression, ObjectKey};

use super::expression::Context;
use super::value::{Evaluated, Invalid, Kind, Value};

pub(super) fn convert<'a>(value: Value, declared: &'a Expression, context: &Context<'a>) -> Evaluated {
    let (name, inner) = parts(declared);
    let each = |inner| value.items()?.into_iter().map(|it| convert(it, inner, context)).collect::<Evaluated<Vec<_>>>();
    let kind = match (name, &inner[..]) {
        _ if value.is_null() || value.is_unknown() => return Ok(value),
        ("string", _) => Kind::Text(value.text()?.into()),
        ("number", _) => Kind::Number(value.number()?),
        ("bool", _) => Kind::Bool(value.flag()?),
        ("list", [inner]) => Kind::List(each(inner)?.into()),
        ("set", [inner]) => Kind::set(each(inner)?),
        ("map", [inner]) => Kind::Map(Rc::new(value.attributes()?.keys().cloned().zip(each(inner)?).collect())),
        ("object", [Expression::Object(declared)]) if value.attributes().is_ok() => {
            let attribute = |(key, declared): (&ObjectKey, &'a Expression)| {
                let name = key.as_ident().map(|it| it.as_str()).or(key.as_expr().and_then(Expression::as_str));
                let name = name.ok_or(Invalid)?;
                Ok((name.to_owned(), attribute(&value, name, declared, context)?))
            };
            Kind::Map(Rc::new(declared.iter().map(|(key, it)| attribute((key, it.expr()))).collect::<Evaluated<_>>()?))
        }
        _ => return Ok(value),
    };
    Ok(kind.at(&value.place))
}

fn attribute<'a>(object: &Value, name: &str, declared: &'a Expression, context: &Context<'a>) -> Evaluated {
    let ("optional", arguments) = parts(declared) else { return convert(object.get(name)?, declared, context) };
    let given = object.get(name).ok().filter(|value| !value.is_null());
    let value = given.or_else(|| Some(context.argument(arguments.get(1)?))).unwrap_or(Kind::Null.at(&object.place));
    convert(value, arguments.first().ok_or(Invalid)?, context)
}

/// The name of a type, and what it is made of.
fn parts(declared: &Expression) -> (&str, Vec<&Expression>) {
    match declared {
        Expression::Variable(name) => (name.as_str(), Vec::new()),
        Expression::FuncCall(call) => (call.name.name.as_str(), call.args.iter().collect()),
        _ => ("any", Vec::new()),
    }
}
