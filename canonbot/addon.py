"""The one line of set-up."""

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from canonbot.components import components_for
from canonbot.config import Config
from canonbot.crawling.startup import plain_errors


class Addon:
    def update_settings(self, settings: BaseSettings) -> None:
        with plain_errors():
            config = Config.from_settings(settings)
        if not config.enabled:
            return
        for setting, path, priority in components_for(config):
            settings.setdefault_in_component_priority_dict(setting, load_object(path), priority)
        if config.item_field:
            from canonbot.crawling.exports import write_as_json_in_csv

            write_as_json_in_csv(settings, config.item_field)
        if config.state or settings["JOBDIR"]:
            from canonbot.crawling.exports import watch_exports

            watch_exports(settings)
