"""The system's Firefox, driven by Selenium. Playwright needs a build of its own, or a newer one than Debian's."""

import shutil
from contextlib import closing, contextmanager

from selenium.common.exceptions import NoSuchShadowRootException, StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.driver import HOST
from tests.support.process import Port, find_program
from tests.support.waiting import PATIENCE

# Firefox's own services are off, and whatever is not for the site goes to a proxy that refuses it.
PREFERENCES = {
    "app.update.disabledForTesting": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.dns.localDomains": HOST,
    "network.trr.mode": 5,  # No DNS over HTTPS.
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.no_proxies_on": HOST,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    # All tabs share one process, where each would start several.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "browser.newtab.preload": False,
    "layout.frame_rate": 20,  # Every frame is drawn without a graphics card.
}


@contextmanager
def firefox():
    options = FirefoxOptions()
    # Given both paths, Selenium downloads nothing.
    options.binary_location = shutil.which("firefox-esr") or find_program("firefox", "firefox-esr")
    service = FirefoxService(find_program("geckodriver", "geckodriver"))
    options.add_argument("--headless")
    options.enable_bidi = True  # For the page's script errors.
    dead_proxy = Port()
    for name, value in (PREFERENCES | {"network.proxy.socks_port": dead_proxy.number}).items():
        options.set_preference(name, value)
    with closing(dead_proxy.holder), Firefox(options, service) as browser:
        yield browser


class Chat:
    def __init__(self, browser):
        self.browser = browser

    def until(self, condition, what=""):
        redrawn = (NoSuchShadowRootException, StaleElementReferenceException)
        wait = WebDriverWait(self.browser, PATIENCE, poll_frequency=0.05, ignored_exceptions=redrawn)
        return wait.until(lambda _: condition(), what)

    def all(self, selector):
        root = self.browser.find_element(By.TAG_NAME, "scoped-chat").shadow_root
        return [element for element in root.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]

    def find(self, selector, text=None):
        """Wait for the last visible match, and for it to have this text if one is given."""

        def last():
            found = self.all(selector)
            return found and (text is None or found[-1].text == text) and found[-1]

        return self.until(last, f"no {selector} with text {text!r}")

    @property
    def field(self):
        return self.find('textarea[aria-label="Message"]')

    def click(self, name):
        self.until(lambda: [button for button in self.all("button") if button.accessible_name == name], name)[0].click()

    def say(self, text):
        self.field.send_keys(text, Keys.ENTER)

    def shows(self, text):
        self.find("article.assistant .prose", text)

    def wait_for(self, status):
        self.find(f'article.assistant[data-status="{status}"]')
