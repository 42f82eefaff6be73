//! Reports and settings.

use crate::support::*;
use gov::{DeviceBuffer, Provider, Status};

#[test]
fn a_refusal_leaves_a_report_in_which_names_stay_text() -> Outcome {
    let _scene = Scene::new()?;
    let provider = Provider::options(device()).name("a \"b\"").limit_bytes(1).create()?;
    assert!(provider.report()?.contains(r#""a \"b\"""#));
    assert_eq!(provider.last_refusal()?, None);
    refused(DeviceBuffer::<u8>::zeroed(&provider, 123_457), Status::OVER_BUDGET, "limit");
    assert!(provider.last_refusal()?.unwrap().contains("123457"));
    Ok(())
}

#[test]
fn settings_are_read_back_and_a_bad_one_changes_nothing() -> Outcome {
    let Scene { provider, pinned, .. } = &Scene::new()?;
    provider.configure(" Limit = 8 MiB ")?;
    refused(provider.configure("limit=1GiB, colour=red"), Status::INVALID_ARGUMENT, "colour");
    refused(provider.configure("limit=1GiB\0"), Status::INVALID_ARGUMENT, "null byte");
    pinned.configure(&provider.settings()?)?;
    assert_eq!(pinned.stats()?.limit_bytes, 8 << 20);
    Ok(())
}
