"""The class that the three models share: its constructor, and a view of the fitted core."""

from typing import Any, ClassVar

from darts import TimeSeries
from darts.utils.serialization import add_safe_globals

from .._core.config.parameters import document, read
from .._core.config.settings import TrainingSettings
from .._core.data.panel import Batch
from .._core.inspection.explanation import Question
from .._core.inspection.methods import Inspection
from .._core.model.whole import Model
from .._core.networks.base import Network
from ._fitting import Fitting
from ._forecasting import Forecasting
from ._queries import Queries, question
from ._saving import Saving
from ._serving import DartsServing
from ._signature import DARTS_KEYWORDS, IN_DARTS, DartsSettings, parameters, signature


class NetworkModel(Inspection, DartsServing, Fitting, Forecasting, Saving):
    """A subclass names a network, and gets that network's parameters in its constructor."""

    _network: ClassVar[type[Network]]
    n_epochs: int

    def __init_subclass__(cls, network: type[Network] | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if network is None:
            return
        explicit = signature(network)

        def __init__(self: NetworkModel, *args: Any, **keywords: Any) -> None:
            given = explicit.bind(self, *args, **keywords)
            given.apply_defaults()
            _, *own, (_, darts_own) = given.arguments.items()
            NetworkModel.__init__(self, **dict(own), **darts_own)

        __init__.__module__, __init__.__qualname__ = cls.__module__, f"{cls.__name__}.__init__"
        __init__.__signature__ = explicit  # type: ignore[attr-defined]
        cls._network, cls.__init__ = network, __init__  # type: ignore[method-assign]
        cls.__doc__ = document(cls.__doc__, parameters(network), DARTS_KEYWORDS)
        add_safe_globals([cls])

    def __init__(self, **params: Any) -> None:
        self._settings = {f.name: params[f.name] for f in parameters(self._network)}
        chunks = read(DartsSettings, params)
        training = read(TrainingSettings, params)
        read(self._network.Settings, params)
        params = {k: v for k, v in params.items() if v is not None or k != "n_epochs"}
        # -1 epochs leave it to the recipe to stop; 32 is darts' batch size for explicit epochs.
        params = (
            {"n_epochs": -1} | params | vars(chunks) | {"batch_size": training.batch_size or 32}
        )
        super().__init__(**self._extract_torch_model_params(**params))
        self.pl_module_params = self._extract_pl_module_params(**params)
        if self.n_epochs is None:  # from max_epochs=None, Lightning's word for "not set"
            self.n_epochs = params["n_epochs"]
        self._considers_static_covariates = chunks.use_static_covariates
        self.trainer_params.setdefault("precision", "32-true")  # also for float64 series

    @classmethod
    def _validate_model_params(cls, **kwargs: Any) -> None:
        if foreign := [name for name in kwargs if name in IN_DARTS]:
            remedies = (f"For `{name}`, darts has {IN_DARTS[name]}." for name in foreign)
            raise ValueError(f"{cls.__name__} has no parameter {foreign}. {' '.join(remedies)}")
        super()._validate_model_params(**kwargs)

    @property
    def supports_static_covariates(self) -> bool:
        return True

    def _verify_dtypes(self, ds_output: Any) -> None:
        """Any mix of number formats works."""

    def get_fitted_params(self) -> dict[str, Any]:
        """The settings as the fit derived them, such as whether it started `pretrained`."""
        return self._get_fitted_params()

    def _fitted_model(self) -> Model:
        if not self.model_created:
            raise ValueError("The model must be fitted first. Call fit().")
        return self.model.core.eval()

    def _question(
        self,
        n: int | None = None,
        series: Any = None,
        past_covariates: Any = None,
        future_covariates: Any = None,
    ) -> Question:
        n = self.output_chunk_length if n is None else n
        setup = self._setup_for_predict_from_dataset(
            n, series=series, past_covariates=past_covariates, future_covariates=future_covariates
        )
        single = series is None or isinstance(series, TimeSeries)
        return question(setup["dataset"], self.model.core, single)

    def _latest_window(self, series: Any, **covariates: Any) -> tuple[Batch, list]:
        n, core = self.output_chunk_length, self.model.core
        dataset = self._setup_for_predict_from_dataset(n, series=series, **covariates)["dataset"]
        targets = core.columns.targets or dataset.series[0].components
        return Queries(dataset, core, n)[0].batch, list(targets)
