// Who is signed in. The key lives in this tab's session storage, and nowhere else.

/** Fires "change" when the key or the tenant does. */
export const session = new (class extends EventTarget {
  /** Why the user was signed out, unless they signed out themselves. */
  notice = "";
  #current = new AbortController();

  /** Aborted at the next change, which ends every request and page of this key and tenant. */
  get signal() {
    return this.#current.signal;
  }

  get key() {
    return sessionStorage.getItem("key") ?? "";
  }

  /** The tenant that the admin key acts for. Empty means the key's own. */
  get tenant() {
    return sessionStorage.getItem("tenant") ?? "";
  }

  /**
   * @param {string} key
   * @param {string} tenant
   */
  begin(key, tenant = "") {
    sessionStorage.setItem("key", key);
    sessionStorage.setItem("tenant", tenant);
    this.#change();
  }

  end(notice = "") {
    sessionStorage.clear();
    this.notice = notice;
    this.#change();
  }

  #change() {
    this.#current.abort();
    this.#current = new AbortController();
    this.dispatchEvent(new Event("change"));
  }
})();
