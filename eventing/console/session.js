// Who is signed in. The key lives in this tab's session storage, and nowhere else.

/** Fires "change" when the key or the tenant does. */
export const session = new (class extends EventTarget {
  /** Why the user was signed out, if it was not their wish. */
  notice = "";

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
    this.dispatchEvent(new Event("change"));
  }

  end(notice = "") {
    sessionStorage.clear();
    this.notice = notice;
    this.dispatchEvent(new Event("change"));
  }
})();
