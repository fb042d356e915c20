// The key in use, and what the service says of it.

const KEY = "llmgw.key";
const REASON = "llmgw.signed-out";

/** A browser may forbid storage. The console then works, and forgets. */
export function stored(area, name, value) {
  try {
    if (value === undefined) return window[area].getItem(name);
    if (value === null) window[area].removeItem(name);
    else window[area].setItem(name, value);
  } catch {}
  return null;
}

export const session = {
  secret: stored("sessionStorage", KEY),
  /** The answer of `/v1/me`, fetched anew for each page. */
  me: null,
  get isAdmin() {
    return this.me.key === null;
  },
  get governed() {
    return this.me.places.filter((place) => place.governed);
  },
  uses(key) {
    return key.id === (this.me.key ?? this.me.admin_key)?.id;
  },
  writes(path) {
    return this.me.places.some((place) => place.path === path && place.writes);
  },
};

export function signIn(secret, isKept) {
  session.secret = secret;
  stored("sessionStorage", KEY, isKept ? secret : null);
}

/** By a reload, so that nothing which this key saw is left for the next. */
export function signOut(reason = null) {
  stored("sessionStorage", KEY, null);
  stored("sessionStorage", REASON, reason);
  if (!reason) history.replaceState(null, "", location.pathname);
  location.reload();
}

export function takeSignOutReason() {
  const reason = stored("sessionStorage", REASON);
  stored("sessionStorage", REASON, null);
  return reason;
}
