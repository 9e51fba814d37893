//! The macros, inline functions and types of a kernel header, each cut out so that it can be
//! compiled without the rest.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::super::declarations::identifiers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Macro,
    Function,
    /// An enum, a struct, a union or a typedef.
    Type,
}

#[derive(Debug)]
pub struct Definition {
    pub kind: Kind,
    /// What it defines. A tag is written as in `struct_page`.
    pub names: Vec<String>,
    /// Its text, inside the conditionals that it stood in.
    pub text: String,
}

impl Definition {
    /// The names that it uses. A struct counts unless it is only pointed to.
    pub fn needs(&self) -> Vec<String> {
        let plain = identifiers(&self.text).map(str::to_owned);
        plain.chain(embedded_structs(&self.text)).collect()
    }

    /// The starts of the names that it makes by pasting.
    pub fn pasted_prefixes(&self) -> impl Iterator<Item = &str> {
        let before_pastes = self.text.rsplit("##").skip(1);
        before_pastes.filter_map(|text| identifiers(text.trim_end()).last())
    }
}

/// Each struct, union or enum that the code uses by value, as in `struct_page`.
pub fn embedded_structs(code: &str) -> impl Iterator<Item = String> {
    let starts = ["struct ", "union ", "enum "].into_iter().flat_map(|it| code.split(it).skip(1));
    starts.filter_map(|rest| {
        let tag = identifiers(rest).next()?;
        let after = rest.trim_start().strip_prefix(tag)?;
        (!after.trim_start().starts_with('*')).then(|| format!("struct_{tag}"))
    })
}

/// The code with no comments, and with each continued line made one.
pub fn logical_lines(source: &[u8]) -> String {
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)\\\r?\n|/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#)
            .expect("it is valid")
    });
    let code = SKIPPED.replace_all(source, |found: &Captures<'_>| match found[0][0] {
        b'"' | b'\'' => found[0].to_vec(),
        _ => b" ".to_vec(),
    });
    String::from_utf8(code.into_owned())
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The word of a preprocessor line, and what follows it.
pub fn directive(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start().strip_prefix('#')?.trim_start();
    Some(line.split_at(line.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(line.len())))
}

/// Splits what [`logical_lines`] gave. Prototypes and variables are left out.
pub fn definitions(code: &str) -> Vec<Definition> {
    // For each open conditional, its lines so far. That of the include guard has none.
    let mut conditionals: Vec<String> = Vec::new();
    let (mut found, mut unfinished, mut depth) = (Vec::new(), String::new(), 0);
    for (number, line) in code.lines().map(str::trim).filter(|it| !it.is_empty()).enumerate() {
        let mut add = |kind, names, text: &str| {
            let ends = "#endif\n".repeat(conditionals.iter().filter(|it| !it.is_empty()).count());
            let text = format!("{}{text}\n{ends}", conditionals.concat());
            found.push(Definition { kind, names, text });
        };
        match directive(line) {
            Some(_) if !unfinished.is_empty() => unfinished.extend([line, "\n"]),
            Some(("define", rest)) => {
                add(Kind::Macro, identifiers(rest).take(1).map(Into::into).collect(), line);
            }
            Some(("ifndef", _)) if number == 0 => conditionals.push(String::new()),
            Some(("if" | "ifdef" | "ifndef", _)) => conditionals.push(format!("{line}\n")),
            Some(("elif" | "else", _)) => {
                conditionals.last_mut().into_iter().for_each(|it| it.extend([line, "\n"]));
            }
            Some(("endif", _)) => drop(conditionals.pop()),
            Some(_) => {}
            None => {
                unfinished.extend([line, "\n"]);
                let count = |marks: [char; 2]| line.matches(marks).count() as isize;
                depth += count(['{', '(']) - count(['}', ')']);
                // A macro that declares things may have no semicolon behind it.
                let is_invocation = line.ends_with(')')
                    && unfinished.split('(').next().is_some_and(|it| !it.contains([' ', '\n']));
                if depth <= 0 && (line.ends_with([';', '}']) || is_invocation) {
                    if let Some((kind, names)) = declared_by(&unfinished) {
                        add(kind, names, &unfinished);
                    }
                    (unfinished, depth) = (String::new(), 0);
                }
            }
        }
    }
    found
}

fn declared_by(text: &str) -> Option<(Kind, Vec<String>)> {
    let (head, body) = text.split_once('{').unwrap_or((text, ""));
    let words: Vec<_> = identifiers(head).collect();
    if head.contains('(') && !body.is_empty() && words.contains(&"static") {
        // The parameters are the last parenthesis that no attribute or annotation opens.
        let before = head.split('(').filter_map(|text| identifiers(text).last());
        let mut names = before.filter(|name| {
            !["__attribute__", "__printf", "__alloc_size", "__realloc_size"].contains(name)
                && head.contains(&format!("{name}("))
        });
        return Some((Kind::Function, vec![names.next()?.to_owned()]));
    }
    let mut names = Vec::new();
    let typeless = words.strip_prefix(&["typedef"]);
    match typeless.unwrap_or(&words) {
        ["struct" | "union" | "enum", tag] if !body.is_empty() => {
            names.push(format!("struct_{tag}"))
        }
        _ => {}
    }
    if words.contains(&"enum") && !body.is_empty() {
        let lines: String = body.lines().filter(|it| directive(it).is_none()).collect();
        let items = lines.split('}').next()?.split(',');
        names.extend(items.filter_map(|item| identifiers(item).next().map(Into::into)));
    }
    if typeless.is_some() {
        let pointer = head.split_once("(*").and_then(|(_, rest)| identifiers(rest).next());
        names.push(pointer.or(identifiers(text).last())?.to_owned());
    }
    (!names.is_empty()).then_some((Kind::Type, names))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "#ifndef GUARD\n#define GUARD\n#define TWICE(x) /* a\n b */ \\\n (2 * (x))\n\
        DEFINE_THING(a, b)\nstatic inline __attribute__((const))\nint half(struct pair *p)\n{\n}\n\
        int elsewhere(void);\n#if A\n#else\nenum colour { RED = 1,\n BLUE };\n#endif\n\
        typedef struct { struct pair both; } pair_t;\n#endif\n";

    #[test]
    fn each_definition_is_cut_out_with_its_conditionals() {
        let found = definitions(&logical_lines(HEADER.as_bytes()));
        let names: Vec<_> = found.iter().map(|it| it.names.join(" ")).collect();
        assert_eq!(names, ["GUARD", "TWICE", "half", "struct_colour RED BLUE", "pair_t"]);
        assert_eq!(found[1].text.lines().count(), 1);
        assert!(found[3].text.starts_with("#if A\n#else\n") && found[3].text.ends_with("#endif\n"));
        let needs_pair = |at: usize| found[at].needs().contains(&"struct_pair".to_owned());
        assert_eq!([2, 4].map(needs_pair), [false, true]);
    }
}
