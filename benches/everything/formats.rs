//! Writes a table in the formats that yhat reads but does not write.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use dta::stata::dta::byte_order::ByteOrder;
use dta::stata::dta::dta_writer::DtaWriter;
use dta::stata::dta::header::Header;
use dta::stata::dta::release::Release;
use dta::stata::dta::schema::Schema;
use dta::stata::dta::value::Value;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::stata_double::StataDouble;
use polars::prelude::{AnyValue, Column, CompatLevel, DataFrame, IpcWriter, ParquetReader, SerReader, SerWriter};
use rds2rust::{DataFrameData, RObject};

pub const CONVERT: &str = "convert";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// In a process of its own, since the peak memory of this one would count toward that of all it starts.
pub fn convert(parquet: &Path, to: &Path) {
    let mut command = Command::new(std::env::current_exe().expect("the benchmark's path"));
    assert!(command.arg(CONVERT).args([parquet, to]).status().is_ok_and(|status| status.success()));
}

pub fn convert_here(parquet: &Path, to: &Path) -> Outcome {
    let mut frame = ParquetReader::new(File::open(parquet)?).finish()?;
    match to.extension().and_then(|extension| extension.to_str()) {
        Some("arrow") => {
            IpcWriter::new(File::create(to)?).with_compat_level(CompatLevel::oldest()).finish(&mut frame)?
        }
        Some("jsonl") => json_lines(&frame, to)?,
        Some("rds") => rds(&frame, to)?,
        _ => stata(&frame, to)?,
    }
    Ok(())
}

fn json_lines(frame: &DataFrame, to: &Path) -> Outcome {
    let mut out = BufWriter::new(File::create(to)?);
    for row in 0..frame.height() {
        let members = frame.columns().iter().map(|column| match column.get(row) {
            Ok(AnyValue::String(text)) => (column.name().to_string(), text.into()),
            cell => (column.name().to_string(), cell.ok().and_then(|cell| cell.extract::<f64>()).into()),
        });
        writeln!(out, "{}", serde_json::Value::Object(members.collect()))?;
    }
    Ok(out.flush()?)
}

fn rds(frame: &DataFrame, to: &Path) -> Outcome {
    let vector = |column: &Column| -> Outcome<RObject> {
        Ok(match column.f64() {
            Ok(numbers) => RObject::Real(numbers.iter().map(|x| x.unwrap_or(f64::NAN)).collect::<Vec<_>>().into()),
            Err(_) => RObject::Character(column.str()?.iter().map(|x| x.map(Into::into)).collect::<Vec<_>>().into()),
        })
    };
    let columns = frame.columns().iter().map(|column| Ok((column.name().as_str().into(), vector(column)?)));
    let row_names = (1..=frame.height()).map(|row| Some(row.to_string().into())).collect();
    let data = DataFrameData { columns: columns.collect::<Outcome<_>>()?, row_names };
    Ok(rds2rust::write_rds_atomic(&RObject::DataFrame(Box::new(data)), to)?)
}

fn stata(frame: &DataFrame, to: &Path) -> Outcome {
    let variable = |column: &Column| match column.f64() {
        Ok(_) => Variable::builder(VariableType::Double, column.name().as_str()).format("%9.0g"),
        Err(_) => Variable::builder(VariableType::FixedString(8), column.name().as_str()).format("%8s"),
    };
    let schema = frame.columns().iter().fold(Schema::builder(), |schema, column| schema.add_variable(variable(column)));
    let header = Header::builder(Release::V118, ByteOrder::LittleEndian).build();
    let mut out =
        DtaWriter::new().from_path(to)?.write_header(header)?.write_schema(schema.build()?)?.into_record_writer()?;
    for row in 0..frame.height() {
        let values = frame.columns().iter().map(|column| match column.get(row) {
            Ok(AnyValue::String(text)) => Value::String(text.into()),
            cell => Value::Double(StataDouble::Present(cell.ok().and_then(|cell| cell.extract()).unwrap_or(0.0))),
        });
        out.write_record(&values.collect::<Vec<_>>())?;
    }
    out.into_long_string_writer()?.into_value_label_writer()?.finish()?;
    Ok(())
}
