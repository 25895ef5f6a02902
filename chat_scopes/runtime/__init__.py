"""Runs turns and keeps their leases. `process.Runtime` owns every thread, loop and pool that this takes."""
