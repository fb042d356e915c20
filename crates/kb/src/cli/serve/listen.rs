//! Serves HTTP or HTTPS until a signal comes, and then drains.

use super::{logging::LISTENING, tls::Secured};
use crate::cli::limits::SHUTDOWN_GRACE;
use anyhow::{Context, Result};
use axum::{
    Router,
    serve::{Listener, ListenerExt},
};
use llmgw_service::Service;
use std::{net::SocketAddr, time::Duration};
use tls_listener::rustls::TlsAcceptor;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    time::sleep,
};

pub async fn until_stopped(
    address: &str,
    tls: Option<TlsAcceptor>,
    router: Router,
    service: &Service,
    drain: Duration,
) -> Result<()> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    match tls {
        Some(acceptor) => serve("https", Secured::new(listener, acceptor), router, service, drain).await,
        None => {
            serve("http", listener.tap_io(|stream| drop(stream.set_nodelay(true))), router, service, drain)
                .await
        }
    }
}

async fn serve(
    scheme: &str,
    listener: impl Listener<Addr = SocketAddr>,
    router: Router,
    service: &Service,
    drain: Duration,
) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tracing::info!(target: LISTENING, "listening on {scheme}://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel();
    // Given as it is, the router would be copied, with every route, for each connection.
    let serving = axum::serve(listener, router.into_make_service())
        .with_graceful_shutdown(async { stopped.await.unwrap_or(()) });
    let stopping = async {
        let drain = tokio::select! { _ = terminate.recv() => drain, _ = interrupt.recv() => Duration::ZERO };
        tracing::info!("shutting down");
        service.drain();
        sleep(drain).await;
        stop.send(()).ok();
        sleep(SHUTDOWN_GRACE).await;
        tracing::warn!("cutting off the requests that are still open");
    };
    tokio::select! { served = serving => served?, () = stopping => {} }
    Ok(())
}
