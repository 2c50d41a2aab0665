//! Any JSON, read through the pointers under `[scanners.NAME.fields]`.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Claim, Printed, What, documents, path_and_line, severity};
use crate::config::{Fields, Finds, Tool};
use crate::model::Code;

pub fn read(output: &[u8], tool: &Tool, printed: &mut Printed) -> Result<()> {
    let fields = tool.fields.as_ref().context("it has no `fields`")?;
    for document in documents::<Value>(output, "JSON") {
        let document = document?;
        let errors = fields.errors.as_ref().and_then(|pointer| document.pointer(pointer));
        if let Some(errors) = errors.filter(|errors| !is_empty(errors)) {
            printed.gaps.push((Code::ScannerError, format!("it reports errors: {errors}")));
        }
        let findings = match document.pointer(&fields.findings) {
            Some(Value::Array(findings)) => findings.as_slice(),
            Some(finding @ Value::Object(_)) => std::slice::from_ref(finding),
            // As Go writes an empty list.
            Some(Value::Null) if !fields.findings.is_empty() => &[],
            _ => bail!("its output has no findings at `{}`", fields.findings),
        };
        for finding in findings {
            printed.claims.push(claim(finding, &document, fields, tool)?);
        }
    }
    Ok(())
}

fn claim(finding: &Value, document: &Value, fields: &Fields, tool: &Tool) -> Result<Claim> {
    let at = |pointer: &String| match finding.pointer(pointer).or_else(|| document.pointer(pointer))? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let field = |pointer: &Option<String>| pointer.as_ref().and_then(at);
    let rule = at(&fields.rule).with_context(|| format!("a finding has no rule at `{}`", fields.rule))?;
    let path = field(&fields.path).unwrap_or_default();
    let line = field(&fields.line).and_then(|line| line.parse().ok());
    let (path, line) = line.map_or_else(|| path_and_line(&path), |line| (path.clone(), line));
    let finds = if fields.secret.is_some() { Finds::Secrets } else { tool.finds };
    Ok(Claim {
        title: field(&fields.title).unwrap_or_else(|| rule.clone()),
        severity: field(&fields.severity).and_then(|rating| severity(&rating)).unwrap_or(tool.severity),
        what: What::of(finds, &format!("matches {rule}"), &field(&fields.secret).unwrap_or_default()),
        rule,
        path,
        line,
    })
}

fn is_empty(value: &Value) -> bool {
    ["null", "false", "0", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
}
